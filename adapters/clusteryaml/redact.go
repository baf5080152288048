package clusteryaml

import (
	"sync"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/secrets"
)

// Redact blanks the recipe's secrets in text that is bound for the log, such as a cloud's error that quotes
// its request. Ids of images, subnets and the like stay readable, as they are what an operator has to fix.
func (c *Config) Redact(text string) string {
	if c.origin.secrets == nil {
		return c.findSecrets().Blank(text)
	}
	return c.origin.secrets().Blank(text)
}

// prepareRedaction puts the search off until it is needed, which for `check` and `plan` is never.
func (c *Config) prepareRedaction() { c.origin.secrets = sync.OnceValue(c.findSecrets) }

func (c *Config) findSecrets() *secrets.Set {
	set := secrets.NewSet()
	set.AddPublic(c.Policy.Cluster, c.Policy.Scope, stopRay)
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
