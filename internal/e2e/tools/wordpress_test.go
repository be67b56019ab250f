//go:build tools

package tools

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWordPress(t *testing.T) {
	root := debian(t, "wordpress") // This brings PHP too. That of conda-forge has no mysqli.
	php := findDependency(t, root, "usr/bin/php[0-9]*")
	mysqlnd := findDependency(t, root, "usr/lib/php/*/mysqlnd.so")
	mysqli := findDependency(t, root, "usr/lib/php/*/mysqli.so")
	onDatabases(t, func(t *testing.T, db database) {
		a := newApp(t, db, "wordpress")
		a.env = append(a.env, libraryPath(t, root))
		for _, name := range []string{"wp-admin", "wp-includes"} {
			require.NoError(t, os.CopyFS(filepath.Join(a.dir, name), os.DirFS(filepath.Join(root, "usr/share/wordpress", name))))
		}
		for _, name := range []string{"wp-load.php", "wp-settings.php"} {
			require.NoError(t, os.Symlink(filepath.Join(root, "usr/share/wordpress", name), filepath.Join(a.dir, name)))
		}
		run := func(script string) string {
			return a.run(php, "--no-php-ini", "-d", "extension="+mysqlnd, "-d", "extension="+mysqli, script)
		}

		output := run("install.php")
		require.Contains(t, output, "WordPress has been installed")
		require.Len(t, db.rows(t, `SHOW TABLES LIKE 'wp\_%'`), 12)
		require.Equal(t, []string{"ann"}, db.rows(t, "SELECT user_login FROM wp_users"))

		output = run("post.php")
		posts := db.rows(t, "SELECT post_title, post_content, comment_count FROM wp_posts WHERE post_name = 'paid'")
		require.Equal(t, []string{"Paid|It's paid 🎉|1"}, posts, output)
		require.Equal(t, []string{"money|1"}, db.rows(t,
			"SELECT name, count FROM wp_terms JOIN wp_term_taxonomy USING (term_id) WHERE taxonomy = 'post_tag'"))
	})
}
