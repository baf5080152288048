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
