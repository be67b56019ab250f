<?php
require 'request.php';
require ABSPATH . 'wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

function check($want, $got) {
    if ($want !== $got) {
        throw new Exception('wanted ' . var_export($want, true) . ', got ' . var_export($got, true));
    }
}

wp_set_current_user(1);
$id = wp_insert_post(['post_title' => 'Paid', 'post_content' => 'Not yet', 'tags_input' => ['money']]);
wp_update_post(['ID' => $id, 'post_content' => "It's paid 🎉", 'post_status' => 'publish']);
wp_insert_comment(['comment_post_ID' => $id, 'comment_content' => 'Thanks']);

// The count of a page of posts comes from SQL_CALC_FOUND_ROWS, and includes the installer's own post.
$page = new WP_Query(['posts_per_page' => 1, 'orderby' => 'ID']);
check(2, $page->found_posts);
check("It's paid 🎉", $page->posts[0]->post_content);

// Plugins migrate with dbDelta, which reads a table back and alters what differs.
$table = fn($more) => "CREATE TABLE wp_account (\nid int NOT NULL,\n{$more}PRIMARY KEY  (id)\n)";
dbDelta($table(''));
check(['wp_account.note' => 'Added column wp_account.note'], dbDelta($table("note text,\n")));
