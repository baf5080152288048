package clusteryaml

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
)

// ReadFile reads a file for [Parse] or [ReadDocuments]. It stops at the size limit.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, tree.MaxBytes+1))
	if err != nil {
		return nil, unreadable(path, err)
	}
	if len(data) > tree.MaxBytes {
		return nil, locate(path, tree.ErrTooLarge)
	}
	return data, nil
}

func unreadable(path string, err error) error {
	return fmt.Errorf("%s: cannot read the file: %w", path, withoutPath(err))
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// ReadDocuments returns each document of a YAML or JSON file as JSON, leaving out the empty ones.
// It takes the same encodings and has the same limits as [Parse]. The name is for errors.
func ReadDocuments(name string, data []byte) ([]json.RawMessage, error) {
	documents, err := tree.Read(data)
	if err != nil {
		return nil, locate(name, err)
	}
	result := make([]json.RawMessage, len(documents))
	for i, document := range documents {
		if err := document.Root.CheckFinite(); err != nil {
			return nil, locate(name, err)
		}
		result[i] = document.Root.JSON()
	}
	return result, nil
}

// RepeatedKeys warns of the values that [ReadDocuments] drops because their key comes again.
func RepeatedKeys(name string, data []byte) []Warning {
	l := &loader{name: name, config: &Config{}}
	documents, _ := tree.Read(data)
	for _, document := range documents {
		l.warnOfRepeats(document)
	}
	return l.config.Warnings
}

// LineOf returns the line at which a path of keys and list indexes leads into a file's first document.
// Where the path breaks off it returns the last line that it reached, or 0.
func LineOf(data []byte, path ...string) (line int) {
	documents, _ := tree.Read(data)
	if len(documents) == 0 {
		return 0
	}
	return follow(documents[0].Root, path)
}

func follow(node *tree.Node, path []string) (line int) {
	for _, step := range path {
		field := node.Field(step)
		if index, err := strconv.Atoi(step); err == nil && index >= 0 && index < len(node.Items) {
			field = tree.Field{Line: node.Items[index].Line, Value: node.Items[index]}
		}
		if field.Value == nil {
			break
		}
		node, line = field.Value, field.Line
	}
	return line
}

// locate puts the file and the line in front of an error.
func locate(name string, err error) error {
	if fault, ok := errors.AsType[*tree.Error](err); ok && fault.Line > 0 {
		return fmt.Errorf("%s:%d: %w", name, fault.Line, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}
