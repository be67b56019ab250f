<?php
// Submits the installer's form.
require 'request.php';

$password = bin2hex(random_bytes(12));
$_GET['step'] = 2;
$_POST = [
    'weblog_title' => 'Bank',
    'user_name' => 'ann',
    'admin_password' => $password,
    'admin_password2' => $password,
    'admin_email' => 'ann@blog.invalid',
];
require ABSPATH . 'wp-admin/install.php';
