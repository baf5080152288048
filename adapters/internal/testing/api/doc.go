// Package api tests that the Go names which the manual has shown keep working for a program in another module.
//
// That program is in testdata/user. It stands for code that people have written already, so it is added to when the
// manual shows something new, and is not edited to follow a change.
package api
