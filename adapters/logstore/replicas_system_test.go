//go:build system

package logstore

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// JetStream does not mend a replica's lost block, calls the replica current, and lets it lead.
func TestReadsGoRoundAReplicaThatLostABlock(t *testing.T) {
	addresses := []string{freeAddress(t), freeAddress(t), freeAddress(t)}
	dirs := []string{t.TempDir(), t.TempDir(), t.TempDir()}
	start := func(i int) *server.Server {
		return startServerIn(t, dirs[i], fmt.Sprintf("server_name: n%d\njetstream {}\ncluster { name: c, listen: %q, routes: [\"nats://%s\"] }\n",
			i, addresses[i], strings.Join(addresses, `", "nats://`)))
	}
	servers := []*server.Server{start(0), start(1), start(2)}
	options, log := onNATS(t, servers[1].ClientURL()), &scribe{padding: 500_000}
	options.leaseTerm = 0
	s := open(t, options)
	for range 36 {
		seq, record := log.next(t)
		eventually(t, "the append is acknowledged", func() bool { return s.Append(t.Context(), seq, record) == nil })
	}
	must(t, s.Close())

	blocks := filepath.Join(dirs[0], "jetstream/$G/streams", streamName, "msgs")
	eventually(t, "the replica has three blocks", func() bool { return exists(filepath.Join(blocks, "3.blk")) })
	servers[0].Shutdown()
	servers[0].WaitForShutdown()
	halve(t, filepath.Join(blocks, "2.blk"))
	servers[0] = start(0)
	conn := admin(t, options.NATSURL).Conn()
	eventually(t, "the damaged replica leads", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if servers[0].JetStreamIsStreamLeader("$G", streamName) {
			return true
		}
		_, _ = conn.RequestWithContext(ctx, "$JS.API.STREAM.LEADER.STEPDOWN."+streamName, []byte(`{"placement": {"preferred": "n0"}}`))
		<-ctx.Done()
		return false
	})

	log.expect(t, openSource(t, options.NATSURL, SourceOptions{}), 1)
	options.DataDir = t.TempDir()
	log.expect(t, open(t, options), 1)
}
