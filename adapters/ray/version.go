package ray

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tidelog/tidelog/events"
)

// The head writes this before its own node joins.
var metadataKey = key{"cluster", "CLUSTER_METADATA"}

// readVersion runs once for each cluster.
func (c *Client) readVersion(ctx context.Context) error {
	k := c.cluster
	if k.versionRead {
		return nil
	}
	value, err := k.head.get(ctx, metadataKey)
	if err != nil {
		return err
	}
	var metadata struct {
		Version events.RayVersion `json:"ray_version"`
	}
	// The version may be missing. Calls do not depend on it, as they follow the dialect.
	_ = json.Unmarshal(value, &metadata)
	k.rayVersion, k.versionRead = metadata.Version, true
	if isOn(c.options.Getenv("RAY_enable_task_events_to_dashboard_head")) {
		c.options.Warn("RAY_enable_task_events_to_dashboard_head takes tasks out of the GCS, so `why` may name none")
	}
	return nil
}

// warnOfLocality warns once for each cluster.
func (c *Client) warnOfLocality(group string) {
	if group != "" && !c.cluster.localityWarned {
		c.cluster.localityWarned = true
		c.options.Warn(fmt.Sprintf("placement group %s is bound to one locality domain, which tidelog does not "+
			"know of: it may count nodes of several domains as a fit", group))
	}
}
