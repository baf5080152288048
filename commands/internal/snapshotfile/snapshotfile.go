// Package snapshotfile reads the JSON description of a cluster that `tidelog plan` takes. It holds one record
// at a time, so a wrong record is refused before the rest of the file costs anything.
package snapshotfile

import (
	"fmt"
	"io"
)

// These limits bound what a record can cost before it is judged.
const (
	// maxBundles counts the bundles of all groups together.
	maxBundles = 500_000
	// maxKeys counts the resources or labels of one object.
	maxKeys = 100_000
)

// Node is a pending or running node.
type Node struct {
	ID, Type, State  string
	Total, Available map[string]float64
	Labels           map[string]string
	IdleSeconds      float64
}

// Counted is some copies of a shape.
type Counted struct {
	Resources map[string]float64
	// Count is a float, as writers of JSON often give a whole number as 4.0.
	Count    *float64
	Selector map[string]string
}

// Records takes a snapshot's records in the order of the file. An error ends the reading.
type Records struct {
	Node              func(node Node) error
	Demand, Requested func(index int, counted Counted) error
	// Bundle is called for each bundle of a placement group, and then Group for the group itself.
	Bundle func(resources map[string]float64) error
	Group  func(index int, strategy string) error
}

// Read passes each record on as soon as it is whole. Its errors begin with the name and the line.
func Read(name string, from io.Reader, to Records) error {
	r := &reader{scanner: newScanner(from), to: to}
	err := r.snapshot()
	if err == nil {
		err = r.end()
	}
	if err != nil {
		return fmt.Errorf("%s:%d: %w", name, r.line, err)
	}
	return nil
}

type reader struct {
	*scanner
	to      Records
	bundles int
}

func (r *reader) snapshot() error {
	if err := r.next(); err != nil {
		return err
	}
	return r.record(
		field{"nodes", func() error { return r.list(r.node) }},
		field{"demands", func() error { return r.countedList(r.to.Demand) }},
		field{"placement_groups", func() error { return r.list(r.group) }},
		field{"requested", func() error { return r.countedList(r.to.Requested) }},
	)
}

func (r *reader) node(index int) error {
	var node Node
	start := r.line
	err := r.record(
		field{"id", into(&node.ID, r.text)},
		field{"type", into(&node.Type, r.text)},
		field{"state", into(&node.State, r.text)},
		field{"total", into(&node.Total, r.amounts)},
		field{"available", into(&node.Available, r.amounts)},
		field{"labels", into(&node.Labels, r.labels)},
		field{"idle_seconds", into(&node.IdleSeconds, r.number)},
	)
	if err != nil {
		return err
	}
	return r.blame(start, index, r.to.Node(node))
}

func (r *reader) countedList(take func(int, Counted) error) error {
	return r.list(func(index int) error {
		var counted Counted
		start := r.line
		err := r.record(
			field{"resources", into(&counted.Resources, r.amounts)},
			field{"label_selector", into(&counted.Selector, r.labels)},
			field{"count", func() error {
				count, err := r.number()
				counted.Count = &count
				return err
			}},
		)
		if err != nil {
			return err
		}
		return r.blame(start, index, take(index, counted))
	})
}

func (r *reader) group(index int) error {
	var strategy string
	start := r.line
	err := r.record(
		field{"strategy", into(&strategy, r.text)},
		field{"bundles", func() error { return r.list(func(int) error { return r.bundle(index) }) }},
	)
	if err != nil {
		return err
	}
	return r.blame(start, index, r.to.Group(index, strategy))
}

func (r *reader) bundle(group int) error {
	start := r.line
	r.bundles++
	if r.bundles > maxBundles {
		return r.blame(start, group, fmt.Errorf("a snapshot may hold %d bundles in all; leave some out", maxBundles))
	}
	resources, err := r.amounts()
	if err != nil {
		return err
	}
	return r.blame(start, group, r.to.Bundle(resources))
}

// blame puts a record's fault, if it has one, at the line on which the record starts.
func (r *reader) blame(start, index int, fault error) error {
	if fault == nil {
		return nil
	}
	r.line = start
	return fmt.Errorf("%s[%d]: %w", r.path[0], index, fault)
}

func (r *reader) amounts() (map[string]float64, error) { return mapOf(r.scanner, r.number) }

func (r *reader) labels() (map[string]string, error) { return mapOf(r.scanner, r.text) }
