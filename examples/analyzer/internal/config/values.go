package config

import (
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/prometheus/common/model"

	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// mapper reads settings of type T with parse. Space around a value does not
// count, and a blank one, as compose files leave them, means the default.
func mapper[T any](parse func(text string, tag *kong.Tag) (T, error)) kong.Option {
	return kong.TypeMapper(reflect.TypeFor[T](), kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
		var text string
		if err := ctx.Scan.PopValueInto("value", &text); err != nil {
			return err
		}
		if text = strings.TrimSpace(text); text == "" {
			text = ctx.Value.Default
		}
		if text == "" {
			target.SetZero()
			return nil
		}
		value, err := parse(text, ctx.Value.Tag)
		if err == nil {
			target.Set(reflect.ValueOf(value))
		}
		return err
	}))
}

func mappers() []kong.Option {
	return []kong.Option{
		mapper(parseNumber),
		mapper(func(text string, tag *kong.Tag) (*int, error) {
			n, err := parseNumber(text, tag)
			return &n, err
		}),
		mapper(func(text string, tag *kong.Tag) (time.Duration, error) {
			return within(text, tag, "a duration with its unit, such as 90s, 5m or 30d,", parseDuration)
		}),
		mapper(func(text string, _ *kong.Tag) (string, error) { return text, nil }),
		mapper(func(text string, _ *kong.Tag) (secret.Value, error) { return secret.Literal(text), nil }),
	}
}

func parseNumber(text string, tag *kong.Tag) (int, error) {
	return within(text, tag, "a whole number", strconv.Atoi)
}

func parseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if strings.ContainsAny(text, "dw") { // time.ParseDuration stops at hours.
		d, err := model.ParseDuration(text)
		return time.Duration(d), err
	}
	return time.ParseDuration(text)
}

// within parses text, and holds it to the range in its tag.
func within[T int | time.Duration](text string, tag *kong.Tag, kind string, parse func(string) (T, error)) (T, error) {
	from, to, _ := strings.Cut(tag.Get("range"), ",")
	low, _ := parse(from) // The tags are tested.
	high, _ := parse(to)
	value, err := parse(text)
	if err != nil || value < low || value > high {
		return 0, fmt.Errorf("%s must be %s from %s to %s", tag.Get("env"), kind, from, to)
	}
	return value, nil
}

// checkURL runs after parsing, because kong would quote a bad value, and a URL
// may be a secret.
func checkURL(flag *kong.Flag) error {
	var text string
	switch value := flag.Target.Interface().(type) {
	case string:
		text = value
	case secret.Value:
		text = value.Get()
	}
	if text == "" || !flag.Tag.Has("url") || flag.Hidden { // A secret's file form is hidden.
		return nil
	}
	schemes := strings.Split(flag.Tag.Get("url"), ",")
	if u, err := url.Parse(text); err != nil || !slices.Contains(schemes, u.Scheme) || u.Host == "" && u.Path == "" {
		return fmt.Errorf("%s must be a URL that starts with %s://", flag.Envs[0], strings.Join(schemes, ":// or "))
	}
	return nil
}
