package providers

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
)

func TestEveryProviderIsEitherConnectedOrRefused(t *testing.T) {
	var driven []string
	for _, dialect := range append(Dialects(), clusteryaml.Dialect{Name: "of_a_fork"}) {
		text := "provider: {type: " + dialect.Name + ", head_ip: a, worker_ips: [b]}\n"
		if !dialect.ListedHosts {
			text += "head_node_type: head\navailable_node_types: {head: {resources: {}}}\n"
		}
		config, err := clusteryaml.Parse("c.yaml", []byte(text), clusteryaml.Options{Dialects: Dialects(), Offline: true})
		if err != nil {
			t.Fatal(err)
		}
		if config.Drivable() == nil && connectorOf(config) == nil {
			t.Errorf("%s would run with no provider", dialect.Name)
		} else if config.Drivable() == nil {
			driven = append(driven, dialect.Name)
		}
	}
	if want := []string{"aws", "local", "kubernetes", "process", "readonly"}; !slices.Equal(driven, want) {
		t.Errorf("%v can be driven, want %v", driven, want)
	}
}

func TestTheSecretsOfAnEarlierConfigStayRedacted(t *testing.T) {
	var known recipes
	dir := t.TempDir()
	for _, token := range []string{"first7Secret", "second7Secret"} {
		text := "provider: {type: aws, aws_credentials: {aws_session_token: " + token + "}}"
		config, err := clusteryaml.Parse("c.yaml", []byte(text), clusteryaml.Options{Dialects: Dialects(), Offline: true})
		if err == nil {
			err = known.save(dir, config)
		}
		if err != nil {
			t.Fatal(err)
		}
		// Reading the same file again and again pushes nothing out.
		for range 2 * mostRecipes {
			known.remember(config)
		}
	}
	if got := known.Redact("first7Secret, second7Secret"); got != "[redacted], [redacted]" {
		t.Errorf("got %q", got)
	}
	if saved, _ := os.ReadDir(filepath.Join(dir, "recipes")); len(saved) != 1 {
		t.Errorf("the recipes are %v", saved)
	}
}
