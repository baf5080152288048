// Package savings tests, with the built daemon on real Ray, the features that cut the bill.
package savings
