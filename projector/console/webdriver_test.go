//go:build browser

package console_test

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type object = map[string]any

// browser is a session of headless Chromium, driven by WebDriver.
type browser struct {
	t   *testing.T
	url string
}

func newBrowser(t *testing.T, addr string) *browser {
	_, port, err := net.SplitHostPort(addr)
	require.NoError(t, err)
	driver := exec.Command("chromedriver", "--port="+port)
	require.NoError(t, driver.Start(), "this test needs Chromium and its chromedriver on PATH")
	t.Cleanup(func() { _ = driver.Process.Kill(); _ = driver.Wait() })
	b := &browser{t, "http://" + addr}
	require.Eventually(t, func() bool { return b.try(http.MethodGet, "/status", nil, nil) == nil }, time.Minute, 20*time.Millisecond)
	args := strings.Fields("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking " +
		"--disable-component-update --disable-sync --hide-scrollbars --window-size=1240,940")
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	var session struct{ SessionID string }
	b.do("/session", object{"capabilities": object{"alwaysMatch": object{
		"goog:chromeOptions": object{"args": args}, "goog:loggingPrefs": object{"browser": "SEVERE"}, "timeouts": object{"implicit": 30_000},
	}}}, &session)
	b.url += "/session/" + session.SessionID
	t.Cleanup(func() { assert.NoError(t, b.try(http.MethodDelete, "", nil, nil)) })
	return b
}

func (b *browser) try(method, path string, body object, into any) error {
	var data bytes.Buffer
	if body != nil {
		require.NoError(b.t, json.MarshalWrite(&data, body))
	}
	request, err := http.NewRequest(method, b.url+path, &data)
	require.NoError(b.t, err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %.300s", path, text)
	}
	return json.UnmarshalRead(response.Body, &struct{ Value any }{into}, json.MatchCaseInsensitiveNames(true))
}

func (b *browser) do(path string, body object, into any) {
	b.t.Helper()
	require.NoError(b.t, b.try(http.MethodPost, path, body, into))
}

func (b *browser) open(url string) { b.do("/url", object{"url": url}, nil) }

func (b *browser) act(selector, action string, body object) {
	b.t.Helper()
	var element map[string]string
	b.do("/element", object{"using": "css selector", "value": selector}, &element)
	for _, id := range element {
		b.do("/element/"+id+"/"+action, body, nil)
	}
}

func (b *browser) click(selector string)       { b.act(selector, "click", object{}) }
func (b *browser) write(selector, text string) { b.act(selector, "value", object{"text": text}) }

// await waits until the text of what a selector matches fits a pattern.
func (b *browser) await(selector, pattern string) {
	b.t.Helper()
	const script = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText).join('\\n')"
	require.EventuallyWithT(b.t, func(t *assert.CollectT) {
		var text string
		require.NoError(t, b.try(http.MethodPost, "/execute/sync", object{"script": script, "args": []string{selector}}, &text))
		require.Regexp(t, pattern, text)
	}, 30*time.Second, 50*time.Millisecond)
}

func (b *browser) screenshot(name string) {
	var png []byte
	require.NoError(b.t, b.try(http.MethodGet, "/screenshot", nil, &png))
	require.NoError(b.t, os.WriteFile(filepath.Join(b.t.ArtifactDir(), name), png, 0o600))
}
