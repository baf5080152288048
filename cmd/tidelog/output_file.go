package main

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/files"
)

// outputFlag is the -o of a command.
type outputFlag struct{ path string }

func addOutputFlag(command *cobra.Command) *outputFlag {
	o := &outputFlag{}
	command.Flags().StringVarP(&o.path, "output", "o", "", "the `file` to write or replace, or - for standard output")
	_ = command.MarkFlagRequired("output")
	return o
}

// isStdout reports whether the path is "-" or another name for standard output, such as /dev/stdout.
func (o *outputFlag) isStdout() bool {
	named, err := os.Stat(o.path)
	stdout, _ := os.Stdout.Stat()
	return o.path == "-" || (err == nil && os.SameFile(named, stdout) && o.path != os.DevNull)
}

// write writes the content to the file. If that is standard output, the command's result goes to standard error
// instead.
func (o *outputFlag) write(command *cobra.Command, source string, content func(io.Writer) error) error {
	if o.path == "" {
		return usageError{errors.New("-o is empty: name a file, or - for standard output")}
	}
	if !o.isStdout() {
		return files.Output(command.Context(), o.path, source, content)
	}
	command.SetOut(command.ErrOrStderr())
	return content(os.Stdout)
}
