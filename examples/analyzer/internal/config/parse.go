package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/breakwater/breakwater/examples/analyzer/internal/llm"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// Parse reads args and the environment into grammar, a kong grammar that embeds
// a Config wherever a command needs one.
func Parse[T any](grammar *T, args []string, options ...kong.Option) (*kong.Context, error) {
	files := map[*kong.Flag]*string{}
	parser, err := kong.New(grammar, slices.Concat(options, mappers(), []kong.Option{
		kong.Vars{"claude_model": llm.DefaultClaudeModel},
		kong.ValueFormatter(describe),
		kong.PostBuild(func(k *kong.Kong) error {
			for _, node := range append([]*kong.Node{k.Model.Node}, k.Model.Children...) {
				addFileForms(node, files)
			}
			return nil
		}),
	})...)
	if err != nil {
		return nil, err
	}
	ctx, err := parser.Parse(args)
	if err != nil {
		return nil, err
	}
	var problems []error
	for _, flag := range ctx.Flags() {
		problems = append(problems, readFileForm(flag, files[flag]), checkURL(flag))
	}
	return ctx, errors.Join(problems...)
}

// FromFlags returns the defaults with flags applied, whatever the environment holds.
func FromFlags(flags ...string) (*Config, error) {
	var cfg Config
	_, err := Parse(&cfg, flags, kong.PostBuild(func(k *kong.Kong) error {
		for _, flag := range k.Model.Flags {
			flag.Tag.Envs = nil
		}
		return nil
	}))
	return &cfg, err
}

// addFileForms gives each secret a twin that names a file.
func addFileForms(node *kong.Node, files map[*kong.Flag]*string) {
	for _, flag := range node.Flags {
		if flag.Target.Type() != reflect.TypeFor[secret.Value]() {
			continue
		}
		path, tag := new(string), *flag.Tag
		tag.Envs = nil
		for _, env := range flag.Tag.Envs {
			tag.Envs = append(tag.Envs, env+"_FILE")
		}
		twin := &kong.Flag{Hidden: true, Envs: tag.Envs, Value: &kong.Value{
			Name: flag.Name + "-file", Tag: &tag, Target: reflect.ValueOf(path).Elem(),
			Mapper: kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
				return ctx.Scan.PopValueInto("path", target.Addr().Interface())
			}),
		}}
		twin.Flag = twin
		files[flag], node.Flags = path, append(node.Flags, twin)
	}
}

func readFileForm(flag *kong.Flag, path *string) error {
	if path == nil || strings.TrimSpace(*path) == "" {
		return nil
	}
	name, target := flag.Envs[0], flag.Target.Addr().Interface().(*secret.Value)
	if target.IsSet() {
		return fmt.Errorf("%s and %s_FILE are both set; keep one", name, name)
	}
	value, err := secret.File(strings.TrimSpace(*path))
	if err != nil {
		return fmt.Errorf("%s_FILE: %w", name, err)
	}
	*target = value
	return nil
}

// describe is a setting's entry in the help.
func describe(value *kong.Value) string {
	if len(value.Tag.Envs) == 0 {
		return value.Help
	}
	names := "$" + value.Tag.Envs[0]
	if value.Target.Type() == reflect.TypeFor[secret.Value]() {
		names += " or " + names + "_FILE"
	}
	if value.Tag.Has("range") {
		names += ", " + strings.Replace(value.Tag.Get("range"), ",", " to ", 1)
	}
	return value.Help + " (" + names + ")"
}
