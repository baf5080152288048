package providers

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/files"
)

// mostRecipes bounds the cost of redacting.
const mostRecipes = 32

// A data directory keeps the recipe in force, and the file that it is from.
const recipesDir, lastGood = "recipes", "cluster.yaml"

// recipes are the latest configs of a cluster. A call or a set-up that began under an earlier one can still print its
// secrets.
type recipes struct {
	guard sync.Mutex
	known []*clusteryaml.Config
}

func (r *recipes) remember(config *clusteryaml.Config) {
	r.guard.Lock()
	defer r.guard.Unlock()
	others := slices.DeleteFunc(slices.Clone(r.known), config.SameSecrets)
	r.known = append(others[max(0, len(others)-mostRecipes+1):], config)
}

func (r *recipes) Redact(text string) string {
	r.guard.Lock()
	known := r.known
	r.guard.Unlock()
	return clusteryaml.Redact(text, known...)
}

// save leaves only this config's recipe in the data directory, where an operator can look up the hash that the log
// names. The secrets of those that it removes are still redacted.
func (r *recipes) save(dataDir string, config *clusteryaml.Config) error {
	dir, name := filepath.Join(dataDir, recipesDir), config.Policy.RecipeHash+".json"
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() == name || entry.Name() == lastGood {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		data, _ := os.ReadFile(path)
		var earlier clusteryaml.Recipe
		if json.Unmarshal(data, &earlier) == nil {
			r.remember(config.WithRecipe(earlier))
		}
		err = errors.Join(err, os.Remove(path))
	}
	return errors.Join(err, files.Write(filepath.Join(dir, name), config.RecipeJSON(), 0o600),
		files.Write(filepath.Join(dir, lastGood), config.Text(), 0o600))
}
