package providers

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
)

func TestTheSecretsOfAnEarlierConfigStayRedacted(t *testing.T) {
	var known recipes
	dir := t.TempDir()
	for _, token := range []string{"first7Secret", "second7Secret"} {
		text := "provider: {type: aws, aws_credentials: {aws_session_token: " + token + "}}"
		config, err := clusteryaml.Parse("c.yaml", []byte(text), clusteryaml.Options{Offline: true})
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
	if saved, _ := os.ReadDir(filepath.Join(dir, "recipes")); len(saved) != 2 {
		t.Errorf("the recipes are %v", saved)
	}
}
