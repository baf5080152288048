package clusteryaml

import (
	"bytes"
	"slices"
	"sync"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/secrets"
	"github.com/tidelog/tidelog/adapters/providers/table"
)

// Redact blanks the configs' secrets in text that is bound for the log, such as a cloud's error that quotes
// its request. Ids of images, subnets and the like stay readable, as they are what an operator has to fix.
func Redact(text string, configs ...*Config) string {
	sets := make([]*secrets.Set, len(configs))
	for i, config := range configs {
		sets[i] = config.origin.secrets()
	}
	return secrets.Blank(text, sets...)
}

// SameSecrets reports whether redacting for one config serves for the other too.
func (c *Config) SameSecrets(other *Config) bool {
	return bytes.Equal(c.RecipeJSON(), other.RecipeJSON()) &&
		slices.Equal(c.origin.otherSecrets, other.origin.otherSecrets)
}

// WithRecipe returns a config of the same cluster with another recipe, for redacting.
func (c *Config) WithRecipe(recipe Recipe) *Config {
	other := &Config{Policy: c.Policy, Dialect: c.Dialect, Recipe: recipe}
	other.prepareRedaction()
	return other
}

// prepareRedaction puts the search off until it is needed, which for `check` and `plan` is never.
func (c *Config) prepareRedaction() { c.origin.secrets = sync.OnceValue(c.findSecrets) }

func (c *Config) findSecrets() *secrets.Set {
	set := secrets.NewSet()
	set.AddPublic(c.Policy.Cluster, c.Policy.Scope, table.StopRay)
	if c.Dialect.Python {
		set.AddForeignCode(c.origin.environment)
		set.AddJSON(c.Auth.JSON)
	}
	set.AddJSON(c.Provider.JSON)
	set.AddScripts(c.origin.otherSecrets...)
	set.AddScripts(c.Auth.SSHProxyCommand)
	set.AddValues(c.Auth.SSHUser, c.Auth.SSHPrivateKey, c.Auth.SSHPublicKey)
	set.AddValues(c.SyncedFiles...)
	set.AddValues(c.RsyncExclude...)
	set.AddValues(c.RsyncFilter...)
	for _, credential := range c.Provider.AWSCredentials {
		set.AddCredential(credential)
	}
	for _, mount := range c.Mounts {
		set.AddValues(mount.Local, mount.Remote)
	}
	for _, recipe := range c.Types {
		set.AddPublic(recipe.Name)
		set.AddJSON(recipe.NodeConfig)
		set.AddScripts(recipe.InitializationCommands...)
		set.AddScripts(recipe.SetupCommands...)
		set.AddScripts(recipe.StartCommands...)
		if recipe.Docker != nil {
			set.AddScripts(recipe.Docker.RunOptions...)
		}
	}
	return set
}
