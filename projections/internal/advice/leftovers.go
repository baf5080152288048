package advice

import (
	"fmt"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// ClearRequest is the command that withdraws a request_resources.
var ClearRequest = python("", "from ray.autoscaler.sdk import request_resources; request_resources(bundles=[])")

// python makes a command that runs some statements in the cluster, from any of its nodes.
func python(namespace, statements string) string {
	if namespace != "" {
		namespace = ", namespace=" + literal(namespace)
	}
	return "python -c " + shellescape.Quote(fmt.Sprintf(`import ray; ray.init("auto"%s); %s`, namespace, statements))
}

// literal writes a Python string without a quote or backtick that a shell or the text around it would notice.
func literal(text string) string {
	return strings.NewReplacer("'", `\x27`, "`", `\x60`).Replace(strconv.QuoteToASCII(text))
}

// Unless returns the condition that comes before any advice to end what a job left behind. tidelog cannot know whether
// a later job uses a detached actor.
func Unless(state *aggregate.State, job string) string {
	if app := work.Deployed(state, job); app != "" {
		return "that job also deployed Serve app " + app + ", whose requests may need it. Only if they do not, "
	}
	return "if nothing uses it, "
}

// End returns the command that ends a detached actor or group, or "" if the log cannot name it beyond doubt.
func End(holder events.Holder) string {
	whole := func(text string) bool { return text != "" && !strings.ContainsAny(text, "…\ufffd") }
	switch {
	case !holder.Detached:
	case holder.Kind == events.HolderPlacementGroup && holder.ID != "":
		return python("", fmt.Sprintf("from ray.util.placement_group import PlacementGroup; "+
			"ray.util.remove_placement_group(PlacementGroup(ray.PlacementGroupID.from_hex(%s)))", literal(holder.ID)))
	case holder.Kind != events.HolderActor:
	case whole(holder.Name) && whole(holder.Namespace):
		return python(holder.Namespace, fmt.Sprintf("ray.kill(ray.get_actor(%s))", literal(holder.Name)))
	case holder.ID != "":
		// Ray has no public call that ends an actor by its id.
		return python("", "from ray._private.gcs_utils import create_gcs_channel as channel; "+
			"from ray.core.generated import gcs_service_pb2 as m, gcs_service_pb2_grpc as s; "+
			"s.ActorInfoGcsServiceStub(channel(ray.get_runtime_context().gcs_address)).KillActorViaGcs("+
			"m.KillActorViaGcsRequest(actor_id=bytes.fromhex("+literal(holder.ID)+
			"), force_kill=True, no_restart=True))")
	}
	return ""
}
