package timeline

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// entriesOf reads entries of one node, oldest first, each as minute:kind or minute:kind:cause.
func entriesOf(script string) (entries []Entry) {
	for i, word := range strings.Fields(script) {
		parts := strings.Split(word, ":")
		minute, _ := strconv.Atoi(parts[0])
		e := Entry{Number: int64(i), Time: time.Unix(int64(60*minute), 0), Kind: Kind(parts[1]), Node: "a", What: phrase.StoredText(parts[1] + ".")}
		if e.Kind.DisruptsPod() {
			e.Pod = fmt.Sprint("web-", i)
		}
		if len(parts) > 2 {
			e.Cause = &Cause{By: parts[2]}
		}
		entries = append(entries, e)
	}
	slices.Reverse(entries)
	return entries
}

func TestARowTellsOneStory(t *testing.T) {
	for script, want := range map[string][]string{
		"0:cordoned:kured 0:evicted 1:evicted 2:nodeNotReady 3:rebooted:kured 3:nodeReady 4:uncordoned": {"kured rebooted a [2 pods evicted] 4m0s"},
		"0:cordoned 1:evicted 90:rebooted 91:uncordoned":                                                {"a rebooted [1 pod evicted] 1h31m0s"},
		"0:cordoned 1:rebooted 2:uncordoned 3:cordoned 4:rebooted 6:uncordoned":                         {"a rebooted [] 3m0s", "a rebooted [] 2m0s"},
		"0:evicted:descheduler 1:cordoned:ana 2:uncordoned 3:evicted":                                   {"On a [1 pod evicted] 0s", "ana cordoned a [] 1m0s", "On a [1 pod evicted] 0s"},
		"0:cordoned 1:nodeNotReady 2:rebooted 3:nodeReady":                                              {"a rebooted [] 0s"},
		"0:tainted 1:evicted 2:shutDown 3:nodeRemoved:karpenter 4:deleted 5:nodeAdded 5:nodeReady":      {"a nodeAdded [] 0s", "karpenter deleted a [1 pod evicted 1 pod shut down 1 pod deleted] 0s"},
		"0:pressure 1:pressure 2:pressureEnded":                                                         {"a pressure [] 0s"},
		"0:pressure 1:evicted:kubelet 2:preempted 30:pressureEnded":                                     {"a pressure [1 pod evicted] 30m0s", "On a [1 pod preempted] 0s"},
	} {
		rows, _ := fold(entriesOf(script), 10)
		got := lo.Map(rows, func(row Row, _ int) string {
			story := row.Story()
			before, after := story.Around()
			return strings.Join(strings.Fields(fmt.Sprintln(before, "a", after, story.Pods, story.Out)), " ")
		})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", script, diff)
		}
	}
}

func TestAStoryThatAPageCutsOffIsKnownToGoOn(t *testing.T) {
	page := Rows{Older: 1, olderTime: time.Unix(0, 0)}
	for script, want := range map[string]bool{"1:evicted 2:evicted": true, "60:evicted 61:evicted": false, "60:evicted 61:uncordoned": true, "5:cordoned 6:evicted": false} {
		if got := page.MayGoOn(entriesOf(script)); got != want {
			t.Errorf("%s may go on: %t", script, got)
		}
	}
}

func TestAMaintenancesTaintsAreInItsOwnRow(t *testing.T) {
	entries := entriesOf("0:maintenanceStarted:nodeyard 0:tainted:nodeyard 0:tainted:nodeyard")
	for i, node := range []string{"b", "a", ""} {
		entries[i].Node, entries[i].Maintenance = node, "one"
	}
	if rows, _ := fold(entries, 10); len(rows) != 1 || rows[0].Story().Lead.Kind != MaintenanceStarted {
		t.Errorf("the rows are %v", rows)
	}
}
