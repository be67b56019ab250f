<?php
define('DB_HOST', getenv('MYSQL_HOST') . ':' . getenv('MYSQL_TCP_PORT'));
define('DB_USER', getenv('MYSQL_USER'));
define('DB_PASSWORD', getenv('MYSQL_PWD'));
define('DB_NAME', getenv('MYSQL_DATABASE'));
define('DB_CHARSET', 'utf8');
define('DB_COLLATE', '');
define('DISABLE_WP_CRON', true);
$table_prefix = 'wp_';

require_once ABSPATH . 'wp-settings.php';
