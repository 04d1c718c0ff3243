//go:build unix

package contract_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// release is what a server handed out, and answered, while it held a store in testdata.
type release struct {
	AgentToken string
	EmbedPath  string
	Answers    []struct {
		Path   string
		Answer json.RawMessage
	}
}

// The samples are never rewritten: a new format adds its own pair of files.
func TestAStoreOfEveryFormatOpensWhole(t *testing.T) {
	t.Parallel()
	for format := 1; format <= store.Format; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			pool, _ := harness.NewPool(t, labtest.Bare)
			sample, folder := fmt.Sprint("testdata/format-", format), "--data-dir="+t.TempDir()
			text, err := os.ReadFile(sample + ".json")
			var then release
			labtest.Must(t, cmp.Or(err, json.Unmarshal(text, &then)))

			harness.RunToEnd(t, 0, "Restored", "restore", backupFor(t, pool, sample+".jsonl"), folder)
			s := harness.Serve(t, pool.Kubeconfig, folder, "--keep-drains=876000h", "--keep-audit=876000h")
			for _, was := range then.Answers {
				if lost := firstLoss(was.Answer, []byte(s.As(harness.Admin).Get(was.Path).Is(http.StatusOK).Body)); lost != "" {
					t.Errorf("%s: %s", was.Path, lost)
				}
			}
			for _, d := range harness.Decoded[api.List[api.Drain]](s.As(harness.Admin).Get("/api/v1/drains")).Items {
				if events := s.As(harness.Admin).History(d.ID); len(events) != int(d.Seq) {
					t.Errorf("drain %s has %d of its %d events", d.ID, len(events), d.Seq)
				}
			}
			s.As("").Get(then.EmbedPath).Is(http.StatusOK)
			s.As(then.AgentToken).Post("/api/v1/heartbeat", "{}").Is(http.StatusNoContent)
		})
	}
}

// backupFor packs a sample's lines as a backup of the pool's cluster.
func backupFor(t *testing.T, pool *labtest.Pool, sample string) string {
	lines, err := os.ReadFile(sample)
	labtest.Must(t, err)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(bytes.ReplaceAll(lines, []byte("/nodeyard/CLUSTER/"), []byte("/nodeyard/"+harness.ClusterID(pool)+"/")))
	labtest.Must(t, cmp.Or(err, packer.Close()))
	return harness.WriteFile(t, "backup", packed.String())
}

// firstLoss names a value that an answer no longer has. New fields are no loss.
func firstLoss(was, now json.RawMessage) string {
	var fields, fieldsNow map[string]json.RawMessage
	var items, itemsNow []json.RawMessage
	switch {
	case bytes.Equal(was, now):
	case was[0] == '{' && json.Unmarshal(was, &fields) == nil && json.Unmarshal(now, &fieldsNow) == nil:
		for name := range fields {
			if lost := firstLoss(fields[name], fieldsNow[name]); lost != "" {
				return "." + name + lost
			}
		}
	case was[0] == '[' && json.Unmarshal(was, &items) == nil && json.Unmarshal(now, &itemsNow) == nil && len(items) == len(itemsNow):
		for i := range items {
			if lost := firstLoss(items[i], itemsNow[i]); lost != "" {
				return fmt.Sprintf("[%d]%s", i, lost)
			}
		}
	default:
		return fmt.Sprintf(" was %s, and is %s", was, cmp.Or(string(now), "missing"))
	}
	return ""
}
