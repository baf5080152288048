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

// isStdout knows /dev/stdout too.
func (o *outputFlag) isStdout() bool {
	named, err := os.Stat(o.path)
	stdout, _ := os.Stdout.Stat()
	return o.path == "-" || (err == nil && os.SameFile(named, stdout) && o.path != os.DevNull)
}

// write leaves standard output to the content, if it goes there: the command's result then goes to standard error.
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
