package archive

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
)

const holderFile = "writer.json"

// Holder identifies the daemon that writes an archive. It is kept there as writer.json.
type Holder struct {
	// ID tells its data directory from any other.
	ID      string `json:"id"`
	Host    string `json:"host"`
	DataDir string `json:"data_dir"`
	PID     int    `json:"pid"`
	// OnNATS says that it leads a replicated log.
	OnNATS bool `json:"on_nats,omitempty"`
	// Beat rises with each renewal.
	Beat uint64 `json:"beat"`
}

// Holder reads writer.json. It is zero if there is none, or none that can be understood.
func (w *Writer) Holder(ctx context.Context) (Holder, error) {
	const longest = 16 << 10
	var holder Holder
	body, err := w.folder.open(ctx, holderFile, 0, longest)
	if errors.Is(err, fs.ErrNotExist) {
		return holder, nil
	} else if err != nil {
		return holder, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	_ = json.Unmarshal(data, &holder)
	return holder, err
}

// SetHolder replaces writer.json, or with the zero Holder removes it. It may run concurrently with the other methods.
func (w *Writer) SetHolder(ctx context.Context, holder Holder) error {
	defer w.renewCatalog(ctx)
	if holder == (Holder{}) {
		return w.folder.remove(ctx, holderFile)
	}
	w.sweep(ctx, true)
	return w.folder.put(ctx, holderFile, func(file io.Writer) error { return json.NewEncoder(file).Encode(holder) })
}
