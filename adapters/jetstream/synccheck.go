package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// serverReport is the part of a server's answer to JSZ that matters here.
type serverReport struct {
	Server struct {
		Name string `json:"name"`
	} `json:"server"`
	Data struct {
		Disabled bool `json:"disabled"`
		Config   struct {
			SyncAlways bool `json:"sync_always"`
		} `json:"config"`
		Meta struct {
			Size int `json:"cluster_size"`
		} `json:"meta_cluster"`
	} `json:"data"`
}

// CheckSync makes sure that the servers sync before they acknowledge, which only a user of the system
// account can see. A majority must answer, so that a daemon can start while one server is down.
func (c *Cluster) CheckSync(ctx context.Context, system Credentials) error {
	conn, err := dial(withoutCredentials(c.options.URL), system, c.options)
	if err != nil {
		return fmt.Errorf("connecting to NATS as the system user: %w", err)
	}
	defer conn.Close()
	replies, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return err
	}
	// With no domain, the filter lets every server answer.
	filter, err := json.Marshal(map[string]string{"domain": c.options.Domain})
	if err != nil {
		return err
	}
	if err := conn.PublishRequest("$SYS.REQ.SERVER.PING.JSZ", replies.Subject, filter); err != nil {
		return err
	}
	window, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	answered, size := 0, 1
	for answered < size {
		reply, err := replies.NextMsgWithContext(window)
		if errors.Is(err, nats.ErrNoResponders) || window.Err() != nil {
			break
		} else if err != nil {
			return err
		}
		var report serverReport
		if err := json.Unmarshal(reply.Data, &report); err != nil {
			return fmt.Errorf("a NATS server's report cannot be read: %w", err)
		}
		if report.Data.Disabled {
			continue
		}
		if !report.Data.Config.SyncAlways {
			return fmt.Errorf("NATS server %q acknowledges before it syncs: "+
				"set `sync_interval: always` in its jetstream block", report.Server.Name)
		}
		answered, size = answered+1, max(size, report.Data.Meta.Size)
	}
	if answered <= size/2 {
		return fmt.Errorf("%d NATS servers said whether they sync, which is too few: "+
			"is that user in the system account, and are the servers up?", answered)
	}
	if answered < size && c.options.Warn != nil {
		c.options.Warn(fmt.Sprintf("only %d of %d servers said whether they sync", answered, size))
	}
	return nil
}

// withoutCredentials strips a URL's own user, who would take precedence over the system user.
func withoutCredentials(addresses string) string {
	list := strings.Split(addresses, ",")
	for i, address := range list {
		address = withScheme(address)
		if parsed, err := url.Parse(address); err == nil {
			parsed.User = nil
			list[i] = parsed.String()
		}
	}
	return strings.Join(list, ",")
}
