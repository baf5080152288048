package setup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/events"
)

// Tags only let set-up be skipped and inform Ray, so a failure to read or write them does not fail the update.
const (
	tagLimit    = 20 * time.Second
	finishTries = 3
	// unfinished stands in for the runtime hash while a set-up is under way.
	unfinished = "unfinished"
)

func (u *update) readTags(ctx context.Context) map[string]string {
	ctx, cancel := context.WithTimeout(ctx, tagLimit)
	defer cancel()
	tags, err := u.options.Tags.Tags(ctx, u.request.Instance.ID)
	if err != nil {
		u.note("the instance's tags could not be read, so the whole set-up runs: %v", err)
		return nil
	}
	return tags
}

func (u *update) setTags(ctx context.Context, tags map[string]string) bool {
	ctx, cancel := context.WithTimeout(ctx, tagLimit)
	defer cancel()
	err := u.options.Tags.SetTags(ctx, u.request.Instance.ID, tags)
	if err != nil {
		u.note("the instance's tags could not be written: %v", err)
	}
	return err == nil
}

// setStatus leaves a node up-to-date during a sync, which changes nothing about its Ray.
func (u *update) setStatus(ctx context.Context, status string) {
	if u.request.Mode != events.UpdateSync {
		u.setTags(ctx, map[string]string{raytags.Status: status})
	}
}

// finish writes the last tags. No later write makes up for them, so it tries more than once.
func (u *update) finish(ctx context.Context, tags map[string]string) {
	for try := 1; !u.setTags(ctx, tags) && try < finishTries; try++ {
		if retry.Sleep(ctx, u.config.SSHInterval) != nil {
			return
		}
	}
}

// hashes returns the tags of a machine that is set up for this config.
func (u *update) hashes() map[string]string {
	return map[string]string{
		raytags.RuntimeHash:  u.config.RuntimeHash.For(u.request.RayVersion),
		raytags.ContentsHash: u.config.ContentsHash.For(u.request.RayVersion),
		raytags.SetupHash:    digest(u.recipe.InitializationCommands, u.recipe.SetupCommands, u.recipe.Docker),
	}
}

// isInstalled reports whether tidelog, or either of Ray's autoscalers, has set the machine up for this config.
func (u *update) isInstalled(tags map[string]string) bool {
	runtime, ours := tags[raytags.RuntimeHash], tags[raytags.SetupHash]
	return runtime != "" && (u.config.RuntimeHash.Is(runtime) || u.config.RuntimeHashV2.Is(runtime)) &&
		(ours == "" || ours == u.hashes()[raytags.SetupHash])
}

// hasStaleFiles allows for Ray's first autoscaler, which leaves the tag out when the runtime hash covers all files.
func (u *update) hasStaleFiles(tags map[string]string) bool {
	if contents := tags[raytags.ContentsHash]; contents != "" {
		return !u.config.ContentsHash.Is(contents)
	}
	return u.config.SyncContinuously || len(u.config.SyncedFiles) > 0
}

// digest is short enough for a Kubernetes label.
func digest(values ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(values)
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
