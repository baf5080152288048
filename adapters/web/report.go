package web

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/tidelog/tidelog/projections"
)

// WriteReport writes the page as one file that needs no server and no network. It holds no updater output.
func WriteReport(ctx context.Context, w io.Writer, options Options) error {
	report, err := options.History.Report(ctx, options.Range, options.pageBudget())
	if err != nil {
		return err
	}
	content := struct {
		opening
		*projections.Report
	}{opening{SourceFlags: options.SourceFlags}, report}
	var data bytes.Buffer
	packer := gzip.NewWriter(&data)
	if err := errors.Join(json.NewEncoder(packer).Encode(content), packer.Close()); err != nil {
		return err
	}
	html, _ := page(data.Bytes())
	_, err = io.WriteString(w, html)
	return err
}
