package policy

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

const nightly = `name: nightly
when: check
maintenance:
  match:
    pool: general
  afterDrain: action
  window:
    days: [mon, tue]
    start: "22:00"
    end: "05:00"
    timeZone: Europe/Berlin
  action: reboot
`

var home = Config{OwnNames: []string{"prod"}, AllNames: []string{"prod", "test"}, IsHome: true}

// realCheck is that of a server with the built-in action.
func realCheck(t *testing.T) func(Spec) error {
	config := maintenance.Config{Clock: clock.RealClock{}, Actions: action.Config{Namespace: "actions"}}
	if err := config.Actions.Load(); err != nil {
		t.Fatal(err)
	}
	maintenances, err := maintenance.New(t.Context(), config, maintenance.Deps{Store: storetest.Scope(t), Model: cluster.NewModel(), Actions: &action.Runner{}})
	if err != nil {
		t.Fatal(err)
	}
	return func(spec Spec) error { return spec.check(maintenances) }
}

func anySpec(Spec) error { return nil }

func TestABrokenFileIsReportedWithItsLine(t *testing.T) {
	check := realCheck(t)
	with := func(old, replacement string) string { return strings.Replace(nightly, old, replacement, 1) }
	for text, want := range map[string]string{
		nightly: "",
		nightly + "  options: {deleteEmptyDirData: true}": "",
		nightly + "  options: {force: true}":              "line 13: A policy's only standing consent is deleteEmptyDirData, so it takes no force",
		nightly + "  options: {allowUnreplaced: true}":    "line 13: A policy's only standing consent",
		nightly + "  options:\n    disableEviction: true": "line 14: A policy keeps to PodDisruptionBudgets",
		nightly + "  options:\n    protectedPods: evict":  "line 14: A policy passes over a node with protected pods",
		nightly + "  nodes: [a]":                          "line 13: A policy takes no list of nodes",
		nightly + "  notBefore: 2027-01-04T22:00:00Z":     "line 13: A policy takes no notBefore",
		nightly + "  despiteFreeze: true":                 "line 13: A policy takes no despiteFreeze",
		nightly + "  maxUnavailable: 0":                   "line 13: maxUnavailable must be",
		nightly + "  soakSeconds: 5m":                     "line 13: maintenance.soakSeconds must be a whole number, not string",
		nightly + "  maxunavailable: 2":                   "line 13: field maintenance.maxunavailable is not known",
		nightly + "  labelSelector: a in":                 "line 13: ",
		nightly + "name: again":                           "line 13: ",
		nightly + "minIntervalSeconds: -1":                "line 13: minIntervalSeconds must be",
		nightly + "clusters: [staging]":                   "line 13: this server has none of these clusters; it has prod, test",
		nightly + "---\n" + nightly:                       "line 13: a second document",
		with("nightly", "Every Night"):                    "line 1: A policy needs a name",
		with("check", "weekly"):                           "line 2: when must be check, outdated or always",
		with("check", "outdated"):                         "line 2: To tell which nodes are outdated",
		with("    pool", "\tpool"):                        "line 5: ",
		with("tue", "tus"):                                "line 8: ",
		with("22:00", "10pm"):                             "line 9: ",
		with("05:00", "22:05"):                            "line 7: A node is likely to take",
		with("Europe/", ""):                               "line 11: ",
		with("action: reboot", "action: patch"):           "line 12: action must be one of reboot",
		with("  match:\n    pool: general\n", ""):         "line 3: A policy needs a match or a labelSelector",
		"name: a\nmaintenance: {labelSelector: a}":        "line 2: A policy needs a window",
		"@name: a":  "line 1: found character",
		"- name: a": "line 1: the file must be an object, not array",
		"":          "line 1: A policy needs a name",
		"name: a\nwhen: always\nmaintenance: {labelSelector: a, afterDrain: replace, window: {start: '22:00', end: '05:00', timeZone: UTC}}": "line 2: A policy that always replaces",
	} {
		if _, _, err := home.parse(file{name: "a.yaml", text: text}, nil, check); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngives %v, want %s", text, err, want)
		}
	}
}

func TestAPolicyReadsTheSameHoweverItWasSaved(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"plain.yaml":    nightly,
		"windows.yml":   "\ufeff" + strings.ReplaceAll(nightly, "\n", "\r\n"),
		"document.yaml": "# Ours.\n---\n" + nightly + "...\n",
		"unquoted.yaml": strings.ReplaceAll(nightly, `"`, ""),
		".swap.yaml":    "{",
		"README.md":     "{",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	files := readFiles(dir)
	if len(files) != 4 {
		t.Errorf("it reads %+v", files)
	}
	want, _, _ := home.parse(file{text: nightly}, nil, anySpec)
	for _, f := range files {
		if got, _, err := home.parse(f, nil, anySpec); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s gives %v: %s", f.name, err, cmp.Diff(want, got))
		}
	}
}

func TestTheYAMLThatIsShownGivesTheSamePolicy(t *testing.T) {
	for _, text := range []string{
		nightly,
		nightly + "  options: {deleteEmptyDirData: true, gracePeriodSeconds: 30}\n  maxUnavailable: 10%\n  alertGate: false\nenabled: false\nminIntervalSeconds: 0",
		nightly + `  expect: {kernelVersion: "6.10"}` + "\n" + `  reason: "no: #1\nand 'more'"` + "\n" + `  ignoreAlerts: ["on", "a, b"]`,
	} {
		spec, _, err := home.parse(file{text: text}, nil, anySpec)
		if err != nil {
			t.Fatal(err)
		}
		if again, _, err := home.parse(file{text: spec.YAML()}, nil, anySpec); err != nil || !cmp.Equal(spec, again) {
			t.Errorf("%s\ngives %v: %s", spec.YAML(), err, cmp.Diff(spec, again))
		}
	}
}

func TestWhatTheFilesPutInForce(t *testing.T) {
	other := Config{OwnNames: []string{"test"}, AllNames: home.AllNames}
	stored := []Policy{{Spec: Spec{Name: "nightly"}, File: "b.yaml"}, {Spec: Spec{Name: "by-request"}}}
	for name, c := range map[string]struct {
		config Config
		files  []file
		want   string
	}{
		"a good file":                      {home, []file{{name: "b.yaml", text: nightly}}, "put [b.yaml] remove [] broken []"},
		"a broken one keeps its policy":    {home, []file{{name: "b.yaml", text: "{"}}, "put [] remove [] broken [b.yaml]"},
		"so does an unreadable folder":     {home, []file{{problem: "no such folder"}}, "put [] remove [] broken [the folder]"},
		"a file that is gone":              {home, nil, "put [] remove [nightly] broken []"},
		"a file that is renamed":           {home, []file{{name: "c.yaml", text: nightly}}, "put [c.yaml] remove [] broken []"},
		"a copy doesn't take the name":     {home, []file{{name: "a.yaml", text: nightly}, {name: "b.yaml", text: nightly}}, "put [b.yaml] remove [] broken [a.yaml]"},
		"another cluster's":                {home, []file{{name: "b.yaml", text: nightly + "clusters: [test]"}}, "put [] remove [nightly] broken []"},
		"the home cluster's, elsewhere":    {other, []file{{name: "b.yaml", text: nightly}}, "put [] remove [nightly] broken []"},
		"a listed cluster's":               {other, []file{{name: "b.yaml", text: nightly + "clusters: [prod, test]"}}, "put [b.yaml] remove [] broken []"},
		"broken where it is in force only": {other, []file{{name: "a.yaml", text: "{"}, {name: "b.yaml", text: "{"}}, "put [] remove [] broken [b.yaml]"},
	} {
		wanted := c.config.planSync(c.files, stored, anySpec)
		var removed, broken []string
		for _, p := range wanted.remove {
			removed = append(removed, p.Spec.Name)
		}
		for _, problem := range wanted.problems {
			broken = append(broken, lo.CoalesceOrEmpty(problem.File, "the folder"))
		}
		if got := fmt.Sprint("put ", slices.Sorted(maps.Keys(wanted.specs)), " remove ", removed, " broken ", broken); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}
