package logstore

import (
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/chain"
)

func BenchmarkStore(b *testing.B) {
	dir, log := b.TempDir(), &scribe{}
	s := open(b, Options{DataDir: dir})
	// A checkpoint is due after about this many small commits, so the stream is as long as it gets.
	log.append(b, s, 2000)
	crashed := crashImage(b, dir)
	b.Run("append", func(b *testing.B) {
		for b.Loop() {
			log.append(b, s, 1)
		}
	})
	b.Run("query a crashed directory", func(b *testing.B) {
		for b.Loop() {
			must(b, chain.Walk(b.Context(), openSource(b, crashed, SourceOptions{}), 1, 2000, nil))
		}
	})
	b.Run("open after a crash", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			image := crashImage(b, crashed)
			b.StartTimer()
			reopened := open(b, Options{DataDir: image})
			b.StopTimer()
			must(b, reopened.Close())
			b.StartTimer()
		}
	})
}
