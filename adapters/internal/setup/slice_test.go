package setup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

type noTags struct{}

func (noTags) Tags(context.Context, string) (map[string]string, error)  { return nil, nil }
func (noTags) SetTags(context.Context, string, map[string]string) error { return nil }

func TestNoHostOfASliceStartsRayUnlessAllAreSetUp(t *testing.T) {
	for _, outcome := range []error{nil, errors.New("exit status 1")} {
		synctest.Test(t, func(t *testing.T) {
			hosts := map[string]*bench{"s": newBench(t), "s/host-1": newBench(t)}
			hosts["s"].config.Policy.Type("plain").Slice = true
			hosts["s/host-1"].fail = func(_ context.Context, what string) error {
				if what != "setup" {
					return nil
				}
				time.Sleep(time.Minute)
				synctest.Wait()
				if slices.Contains(hosts["s"].story, "start") {
					t.Error("the first host has started before the second was set up")
				}
				return outcome
			}
			updater := New(Options{
				Config: func() *clusteryaml.Config { return hosts["s"].config }, Tags: noTags{},
				Connect: func(request dispatch.UpdateRequest) (Transport, error) { return hosts[request.Instance.ID], nil },
				HeadIP:  func(context.Context) (string, error) { time.Sleep(time.Second); return "192.0.2.1", nil },
			})
			var updates sync.WaitGroup
			for id, host := range hosts {
				updates.Go(func() {
					instance := events.Instance{ID: id, Type: "plain", Replica: "s"}
					err := updater.Update(t.Context(), dispatch.UpdateRequest{Instance: instance, Mode: events.UpdateSetup})
					if !errors.Is(err, outcome) || slices.Contains(host.story, "start") != (outcome == nil) {
						t.Error(id + " ended with " + fmt.Sprint(err, " after ", host.story))
					}
				})
			}
			updates.Wait()
		})
	}
}
