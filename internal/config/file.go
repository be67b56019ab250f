package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Path picks the config file: the flag's value, else LOCKSTEP_CONFIG, else lockstep.yaml.
func Path(flag string) string { return cmp.Or(flag, os.Getenv("LOCKSTEP_CONFIG"), "lockstep.yaml") }

// Load reads and validates a config file. Relative paths in it are taken from
// its folder. A fault in its content is an *Error.
func Load(path string) (*Config, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: name the config file with --config or LOCKSTEP_CONFIG", err)
	} else if err != nil {
		return nil, fmt.Errorf("read the config: %w", err)
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("find the config's folder: %w", err)
	}
	c, bad := parse(data)
	if bad != nil {
		bad.File = path
		return nil, bad
	}
	c.anchorPaths(folder)
	return c, nil
}

func parse(data []byte) (*Config, *Error) {
	root, bad := parseYAML(data)
	if bad != nil {
		return nil, bad
	}
	var c Config
	lines := keyLines{}
	bad = lines.decode(root, "", reflect.ValueOf(&c).Elem())
	if bad == nil {
		bad = cmp.Or(c.NATS.checkOneServer(lines), c.validate())
	}
	if bad != nil {
		bad.Line = cmp.Or(bad.Line, lines.nearest(bad.Key))
		return nil, bad
	}
	return &c, nil
}

// checkOneServer keeps a file from putting the log on a server that it does not mean.
func (n *NATS) checkOneServer(lines keyLines) *Error {
	if n.Embedded() {
		return require(lines["nats.url"] == 0, "nats.url", "is empty: give your server's URL, or remove it to use the embedded server")
	}
	return require(n.Listen == "" && n.Store == "" && !n.TLS.Enabled() && !n.AllowUnencrypted, "nats.url",
		"listen, store, tls and allow_unencrypted are for the embedded server, and url is for your own: remove one or the other")
}

func parseYAML(data []byte) (*yaml.Node, *Error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var root *yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return root, require(root != nil, "", "the file is empty: it needs users and shards")
		case err != nil:
			return nil, syntaxError(err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, &Error{Line: document.Line, Hint: "a second YAML document starts here: remove the ---"}
		default:
			root = document.Content[0]
		}
	}
}

var yamlErrorLine = regexp.MustCompile(`line (\d+): (.*)`)

func syntaxError(err error) *Error {
	line, message := 0, strings.TrimPrefix(err.Error(), "yaml: ")
	if match := yamlErrorLine.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		message = match[2]
	}
	if strings.Contains(message, "unknown anchor") {
		message = "a value starts with *" // the library quotes it, and it may be a password
	}
	return &Error{Line: line, Hint: "bad YAML: " + message + "; indent with spaces, and put quotes around a value that holds ${…} or symbols"}
}

func (c *Config) anchorPaths(folder string) {
	n := &c.NATS
	for _, path := range []*string{
		&n.Store, &n.Creds, &n.NKey, &n.TLSCert, &n.TLSKey, &n.TLSCA, &n.TLS.Cert, &n.TLS.Key,
		&c.HTTP.TLS.Cert, &c.HTTP.TLS.Key, &c.Gateway.TLS.Cert, &c.Gateway.TLS.Key,
	} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(folder, *path)
		}
	}
}

// Marshal writes a file that Load reads back as the same config. It holds the passwords.
func (c *Config) Marshal() ([]byte, error) {
	saved := *c
	if !saved.NATS.Embedded() {
		saved.NATS.Listen, saved.NATS.Store, saved.NATS.TLS, saved.NATS.AllowUnencrypted = "", "", TLS{}, false
	}
	var root yaml.Node
	if err := root.Encode(saved); err != nil {
		return nil, fmt.Errorf("encode the config: %w", err)
	}
	escapeValues(&root)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(&root), encoder.Close()); err != nil {
		return nil, fmt.Errorf("encode the config: %w", err)
	}
	return out.Bytes(), nil
}

func escapeValues(node *yaml.Node) {
	node.Value = strings.ReplaceAll(node.Value, "${", "$${")
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; !isKey {
			escapeValues(child)
		}
	}
}
