package config

import (
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

const durationHint = "must be a time above zero in s, m or h, such as 30s or 168h"

// setScalar expands the variables in text, then reads it as the field's type.
func setScalar(field reflect.Value, text string) error {
	text, err := expand(text)
	if err != nil {
		return err
	}
	switch target := field.Addr().Interface().(type) {
	case *time.Duration:
		if *target, err = time.ParseDuration(text); err != nil || *target <= 0 {
			return errors.New(durationHint)
		}
	case *int64:
		size, err := humanize.ParseBytes(text)
		if err != nil || size > math.MaxInt64 {
			return errors.New("must be a size, such as 10GiB")
		}
		*target = int64(size)
	case *int:
		if *target, err = strconv.Atoi(text); err != nil || *target <= 0 {
			return errors.New("must be a whole number above zero")
		}
	case *bool:
		if (&yaml.Node{Kind: yaml.ScalarNode, Value: text}).Decode(target) != nil {
			return errors.New("must be true or false")
		}
	default:
		field.SetString(text)
	}
	return nil
}

var variable = regexp.MustCompile(`\$\$\{|\$\{(?:\w+\})?`)

// expand replaces ${NAME} with the variable and $${ with ${. Any other $ is
// itself, and what a variable holds is not expanded again.
func expand(text string) (expanded string, err error) {
	expanded = variable.ReplaceAllStringFunc(text, func(match string) string {
		switch match {
		case "$${":
			return "${"
		case "${":
			err = errors.New("write a variable as ${NAME}, and a literal ${ as $${")
			return ""
		}
		name := match[len("${") : len(match)-len("}")]
		value, set := os.LookupEnv(name)
		if !set {
			err = fmt.Errorf("the environment variable %s is not set: export it, or write the value here", name)
		}
		return value
	})
	return expanded, err
}
