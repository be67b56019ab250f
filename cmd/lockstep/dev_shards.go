package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/testenv"
)

const devScript = `CREATE TABLE account (id BIGINT PRIMARY KEY, balance BIGINT NOT NULL);
INSERT INTO account VALUES (1,1000), (2,1000), (3,1000), (4,1000), (5,1000), (6,1000), (7,1000), (8,1000), (9,1000), (10,1000)`

// devShards reads the values of --shard.
func devShards(specs []string, soleWriter bool) (shards []testenv.Shard, _ error) {
	add := func(name, script, file string) {
		shards = append(shards, testenv.Shard{Name: name, Schema: name, Script: script, ScriptFile: file, SoleWriter: soleWriter})
	}
	if len(specs) == 0 {
		add("a", devScript, "")
		add("b", devScript, "")
	}
	for _, spec := range specs {
		name, path, _ := strings.Cut(spec, "=")
		script, err := readDevShard(name, path)
		if err != nil {
			return nil, fmt.Errorf("--shard %s: %w", spec, err)
		}
		if slices.ContainsFunc(shards, func(s testenv.Shard) bool { return s.Name == name }) {
			return nil, fmt.Errorf("--shard %s is given twice: put its statements in one file", name)
		}
		add(name, script, path)
	}
	return shards, nil
}

func readDevShard(name, path string) (script string, err error) {
	if path == "" {
		return "", errors.New("write it as NAME=FILE, such as orders=orders.sql")
	}
	if err := config.CheckName(name); err != nil {
		return "", err
	}
	data, err := os.ReadFile(path)
	if err == nil {
		script, _, err = transform.String(unicode.BOMOverride(transform.Nop), string(data))
	}
	return script, err
}
