package kuberay

import (
	"encoding/json"
	"regexp"
	"slices"
)

// natsFlag matches the flag that puts the log on an outside server.
var natsFlag = regexp.MustCompile(`(^|\s)--nats[\s=]+(\w+://|\$)`)

// history looks at where a resource that makes one cluster after another keeps their logs.
func (d *derivation) history() *Remark {
	if d.kind == "RayCluster" {
		return nil
	}
	options := d.Cluster.AutoscalerOptions
	for i, variable := range options.Env {
		if variable.Name == "TIDELOG_FLAGS" && natsFlag.MatchString(string(variable.Value)) {
			d.warn(d.at.key("autoscalerOptions", "env").index(i).remark(
				"each cluster of this %s leaves a NATS stream that nothing removes: use `archive` instead of --nats",
				d.kind))
		}
	}
	// A RayJob has one head at a time.
	if d.kind == rayJob {
		return nil
	}
	for i, volume := range d.Cluster.Head.Template.Spec.Volumes {
		for _, mount := range options.Mounts {
			if mount.Name == volume.Name && volume.Claim.Name != "" {
				d.sharedClaims[volume.Claim.Name] = d.at.key("headGroupSpec", "template", "spec", "volumes").index(i)
			}
		}
	}
	return nil
}

// CheckClaim warns if a PersistentVolumeClaim, in JSON, cannot be mounted by all the heads that may need it at once.
func (c Config) CheckClaim(manifest json.RawMessage) *Remark {
	var claim object[struct {
		Modes []string `json:"accessModes"`
	}]
	if decode(manifest, &claim) != nil {
		return nil
	}
	at, shared := c.sharedClaims[claim.Metadata.Name]
	elsewhere := claim.Metadata.Namespace != "" && c.namespace != "" && claim.Metadata.Namespace != c.namespace
	many := slices.Contains(claim.Spec.Modes, "ReadWriteMany") || slices.Contains(claim.Spec.Modes, "ReadOnlyMany")
	if !shared || elsewhere || many {
		return nil
	}
	return at.remark("two heads of a %s can run at once, and the second cannot mount claim %q on another machine: "+
		"make it ReadWriteMany, or set `archive` to s3://BUCKET/PREFIX", c.Kind, claim.Metadata.Name)
}
