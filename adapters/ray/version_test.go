package ray

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func TestTheVersionIsReadOnceForEachHead(t *testing.T) {
	gcs := startHead(t)
	gcs.Put(metadataKey.namespace, metadataKey.name, `{"ray_version": "2.61.0", "python_version": "3.13.1"}`)
	r := newRig(t, gcs.Address, Options{Getenv: environment("RAY_enable_task_events_to_dashboard_head=1")})
	for range 2 {
		expect(t, "the version", r.viewAfter(time.Second).Version, "2.61.0")
	}
	expect(t, "warnings of tasks that have left the GCS", len(r.warnings), 1)

	gcs = startHead(t)
	gcs.Put(metadataKey.namespace, metadataKey.name, "not JSON")
	expect(t, "an unreadable version", newRig(t, gcs.Address, Options{}).viewAfter(0).Version, "")
}

func TestACallThatKeepsFailingIsInTheView(t *testing.T) {
	gcs := startHead(t)
	r := newRig(t, gcs.Address, Options{})
	r.viewAfter(0)
	failingAfter := func(pause time.Duration) (calls []string) {
		_ = r.Report(t.Context(), dispatch.Report{News: []dispatch.News{{Text: "news"}}})
		for _, call := range r.viewAfter(pause).Failing {
			calls = append(calls, fmt.Sprint(call.Call, " ", call.Unknown))
		}
		return calls
	}
	gcs.Fail(raypb.Publish, status.Error(codes.Internal, "busy"))
	for range 3 {
		expect(t, "within 30 s", failingAfter(10*time.Second), nil)
	}
	expect(t, "after 30 s", failingAfter(0), []string{"GcsPublish false"})
	expect(t, "once it is no longer made", r.viewAfter(11*time.Minute).Failing, nil)

	gcs.Fail(raypb.Publish, status.Error(codes.Unimplemented, ""))
	expect(t, "an unknown call", failingAfter(time.Hour), []string{"GcsPublish true"})
	gcs.Fail(raypb.Publish, nil)
	expect(t, "after a success", failingAfter(0), nil)
}

func TestAnOutageMakesNoCallAFailingOne(t *testing.T) {
	gcs := startHead(t)
	r := newRig(t, gcs.Address, Options{})
	r.viewAfter(0)
	for _, method := range []string{raypb.GetState, raypb.GetStatus} {
		gcs.Fail(method, status.Error(codes.Unavailable, "passive"))
	}
	for range 5 {
		r.elapsed.Add(int64(time.Minute))
		_, err := r.View(t.Context())
		expectError(t, err, "passive")
	}
	gcs.Fail(raypb.GetState, nil)
	gcs.Fail(raypb.GetStatus, nil)
	expect(t, "failing calls", r.viewAfter(0).Failing, nil)
}

func TestAReportThatTheHeadHasIsNotSentAgain(t *testing.T) {
	gcs := startHead(t)
	r := newRig(t, gcs.Address, Options{})
	sent := func(report dispatch.Report) int {
		r.viewAfter(time.Second)
		must(t, r.Report(t.Context(), report))
		return gcs.Calls()[raypb.ReportState]
	}
	expect(t, "the first", sent(sampleReport()), 1)
	expect(t, "the same", sent(sampleReport()), 0)
	gcs.SetReport(nil)
	expect(t, "after the GCS has lost it", sent(sampleReport()), 1)
	expect(t, "another", sent(dispatch.Report{}), 1)
	expect(t, "the same empty one", sent(dispatch.Report{}), 0)
}

func TestEveryFormOfARequestIsRead(t *testing.T) {
	for text, want := range map[string]string{
		`[{"CPU": 1}, {"CPU": 1}]`: "2 x {CPU: 1};",
		`[{"resources": {"CPU": 1}, "label_selector": {}}, {"resources": {"CPU": 1}, "label_selector": {}}]`: "2 x {CPU: 1};",
		`[{"resources": {"GPU": 2}, "label_selector": {"zone": "in(b,a)", "spot": "!yes"}}]`:                 "1 x {GPU: 2} spot!=yes zone=in(a,b);",
		`[{"resources": {"CPU": 1}, "label_selector": null, "later": [1]}]`:                                  "1 x {CPU: 1};",
		`[{"resources": 3}]`:                              "1 x {resources: 3};",
		`[null, 4, {"CPU": "x"}, {"label_selector": {}}]`: "",
	} {
		got := ""
		for _, demand := range parseOlderFloor([]byte(text)) {
			expect(t, "the kind", demand.Kind, events.DemandRequest)
			got += fmt.Sprint(demand.Count, " x ", demand.Shape, ";")
		}
		expect(t, text, got, want)
	}
}

func TestAGroupThatIsBoundToADomainIsWarnedOfOnce(t *testing.T) {
	layouts := []*raypb.Gang_Layout{{Bundles: []*raypb.Shape{{Resources: amounts{"GPU": 4}}}, Locality: &raypb.Empty{}}}
	gang, err := proto.Marshal(&raypb.Gang{Details: "ab12:PACK|PENDING", Layouts: layouts})
	must(t, err)
	var s state
	s.addGang(gang)
	expect(t, "demands", len(s.demands), 1)
	r := newRig(t, startHead(t).Address, Options{})
	r.viewAfter(0)
	r.warnOfLocality(s.boundGroup)
	r.warnOfLocality(s.boundGroup)
	expect(t, "warnings", len(r.warnings), 1)
}

func TestANewHeadIsFoundHoweverItRefusesTheOldId(t *testing.T) {
	gcs := startHead(t)
	gcs.RefuseLikeAnOlderRay()
	r := newRig(t, gcs.Address, Options{})
	first := r.viewAfter(0)
	gcs.Restart()
	gcs.SetNode(fakegcs.Node{Head: true})
	second := r.viewWhen("the second head", hasNodes(1))
	expect(t, "another cluster", second.ClusterID != first.ClusterID, true)
}
