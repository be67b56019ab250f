<?php
// The installer would send mail, and call its own site and wordpress.org.
add_filter('pre_http_request', fn() => new WP_Error('offline', 'The trial makes no requests.'));
add_filter('pre_wp_mail', '__return_true');
