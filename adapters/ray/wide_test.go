package ray

import (
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// wideCluster has so many each of shapes, selectors, groups, actors, jobs and resource names, all distinct.
func wideCluster(b *testing.B, size int) (*rig, *fakegcs.Server, fakegcs.Node) {
	gcs := fakegcs.Start(b)
	gcs.SetNode(fakegcs.Node{Head: true})
	node := fakegcs.Node{Busy: true, Total: amounts{}, InUse: amounts{}}
	node.ID = gcs.SetNode(node)
	id := func(length, i int) []byte {
		return binary.BigEndian.AppendUint32(make([]byte, length-4), uint32(i+1))
	}
	var tables fakegcs.Tables
	var demands []events.Demand
	large := &raypb.Group{Id: id(raypb.GroupIDSize, size), JobId: id(raypb.JobIDSize, 0)}
	for i := range size {
		name, job := fmt.Sprint("resource-", i), id(raypb.JobIDSize, i)
		needs, group := []*raypb.Need{{Name: []byte(name), Amount: 1}}, id(raypb.GroupIDSize, i)
		node.Total[name], node.InUse[name] = 2, 1
		own := demandOf(events.DemandTasks, 1, amounts{name: 1})
		picky := demandOf(events.DemandTasks, 1, amounts{events.CPU: 1})
		picky.Shape = selecting(picky.Shape.Resources, map[string]string{"zone": name})
		demands = append(demands, own, picky, demandOf(events.DemandRequest, 1, amounts{name: 1}), events.Demand{
			Kind: events.DemandGroup, Count: 1, Group: fmt.Sprintf("%x", group), Strategy: events.Pack, Bundles: []events.Shape{own.Shape},
		})
		tables.Jobs = append(tables.Jobs, &raypb.Job{Id: job, Ended: i%2 == 0})
		tables.Groups = append(tables.Groups, &raypb.Group{Id: group, JobId: job, Bundles: []*raypb.Group_Bundle{{Needs: needs}}})
		large.Bundles = append(large.Bundles, &raypb.Group_Bundle{NodeId: unhex(node.ID), Needs: needs})
		tables.Actors = append(tables.Actors,
			&raypb.Actor{Id: id(raypb.ActorIDSize, i), JobId: job, State: raypb.ActorAlive, NodeId: unhex(node.ID), Needs: needs},
			&raypb.Actor{Id: id(raypb.ActorIDSize, size+i), JobId: job, State: raypb.ActorPending, Needs: []*raypb.Need{{Name: []byte(events.CPU), Amount: 1}}})
	}
	tables.Groups[0] = large
	gcs.SetNode(node)
	gcs.SetTables(tables)
	gcs.SetDemands(demands...)
	return newRig(b, gcs.Address, Options{}), gcs, node
}

// BenchmarkWideCluster includes the stand-in's time. Each part should take about ten times as long at the larger size.
func BenchmarkWideCluster(b *testing.B) {
	for _, size := range []int{maxRows / 10, maxRows} {
		r, gcs, node := wideCluster(b, size)
		view := r.viewAfter(0)
		run := func(name string, do func() error) {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				for b.Loop() {
					must(b, do())
				}
			})
		}
		run("view", func() error {
			node.Total[events.CPU]++
			gcs.SetNode(node)
			_, err := r.View(b.Context())
			return err
		})
		run("work", func() error {
			_, err := r.Work(b.Context())
			return err
		})
		run("report", func() error { return r.Report(b.Context(), dispatch.Report{Infeasible: view.Demands}) })
		run("counts", func() error {
			counts := taskCounts{byID: map[string]taskCount{}}
			for i := range size {
				counts.quietFor(&raypb.RayletStats_Worker{Id: fmt.Append(nil, i)}, r.now(), time.Hour)
			}
			return nil
		})
	}
}
