<?php
// Stands in for the web server.
define('ABSPATH', __DIR__ . '/');
$_SERVER['HTTP_HOST'] = 'blog.invalid';

// WordPress carries on after a statement fails. Only its probes for tables that it has yet to make may do so here.
register_shutdown_function(function () {
    $unexpected = fn($error) => !str_ends_with($error['error_str'], "doesn't exist");
    $errors = array_filter($GLOBALS['EZSQL_ERROR'] ?? [], $unexpected);
    foreach ($errors as $error) {
        fwrite(STDERR, "{$error['query']}\n    {$error['error_str']}\n");
    }
    if ($errors) {
        exit(1);
    }
});
