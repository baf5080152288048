package sim

import "slices"

// inserted returns a sorted list with an item, which it may have already.
func inserted[T any](list []T, item T, order func(a, b T) int) []T {
	if len(list) == 0 || order(list[len(list)-1], item) < 0 {
		return append(list, item)
	}
	at, found := slices.BinarySearchFunc(list, item, order)
	if found {
		return list
	}
	return slices.Insert(list, at, item)
}

// removed returns a sorted list without an item, which it may lack. It moves the shorter side, as the oldest items
// mostly go first.
func removed[T any](list []T, item T, order func(a, b T) int) []T {
	switch at, found := slices.BinarySearchFunc(list, item, order); {
	case !found:
		return list
	case at >= len(list)/2:
		return slices.Delete(list, at, at+1)
	default:
		copy(list[1:], list[:at])
		clear(list[:1])
		return list[1:]
	}
}

// A queue is a binary heap, with its first item at 0. container/heap would allocate for each item that passes.
type queue[T interface{ Before(T) bool }] []T

func (q *queue[T]) push(item T) {
	*q = append(*q, item)
	for all, at := *q, len(*q)-1; at > 0 && all[at].Before(all[(at-1)/2]); at = (at - 1) / 2 {
		all[at], all[(at-1)/2] = all[(at-1)/2], all[at]
	}
}

func (q *queue[T]) pop() T {
	all, last := *q, len(*q)-1
	first := all[0]
	all[0] = all[last]
	clear(all[last:])
	all = all[:last]
	*q = all
	for at, child := 0, 1; child < last; at, child = child, 2*child+1 {
		if child+1 < last && all[child+1].Before(all[child]) {
			child++
		}
		if !all[child].Before(all[at]) {
			break
		}
		all[at], all[child] = all[child], all[at]
	}
	return first
}
