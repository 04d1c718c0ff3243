package form_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/views/form"
)

func TestADrainFormGivesOptionsAndLinks(t *testing.T) {
	for name, c := range map[string]struct{ query, options, link, retry, problem string }{
		"empty":             {},
		"only exact values": {query: "replaceFirst=on&ignoreDaemonSets=true&other=1&force=*&consentFor=a"},
		"consent is neither linked to nor retried": {
			query:   "force=a&deleteEmptyDirData=a+b&disableEviction=true&allowUnreplaced=c&replaceFirst=true",
			options: "force, deleteEmptyDirData, allowUnreplaced, disableEviction, replaceFirst, consentFor=3 pods, forceFor=1 pod, unreplacedFor=1 pod",
			link:    "replaceFirst=true",
			retry:   "replaceFirst=true",
		},
		"zero and spaces": {
			query:   "timeoutSeconds=+0+&maxParallel=0&ignoreDaemonSets=false&reason=+disk",
			options: "ignoreDaemonSets=false, timeoutSeconds=0",
			link:    "ignoreDaemonSets=false&maxParallel=0&reason=disk&timeoutSeconds=0",
			retry:   "ignoreDaemonSets=false&timeoutSeconds=0",
		},
		"a bad number is kept": {
			query: "gracePeriodSeconds=soon", link: "gracePeriodSeconds=soon",
			problem: `The grace period must be a whole number of seconds, or such as 5m or 1h30m, not "soon".`,
		},
		"times with units": {
			query: "gracePeriodSeconds=90s&timeoutSeconds=1h+5m", options: "gracePeriodSeconds=90, timeoutSeconds=3900",
			link: "gracePeriodSeconds=90s&timeoutSeconds=1h+5m", retry: "gracePeriodSeconds=90&timeoutSeconds=3900",
		},
		"part of a second is not taken for none": {
			query: "gracePeriodSeconds=500ms", link: "gracePeriodSeconds=500ms",
			problem: `The grace period must be a whole number of seconds, or such as 5m or 1h30m, not "500ms".`,
		},
		"a bad field leaves the others": {
			query: "maxParallel=-1&timeoutSeconds=5m", options: "timeoutSeconds=300",
			link: "maxParallel=-1&timeoutSeconds=5m", retry: "timeoutSeconds=300", problem: "maxParallel must be 0 (no cap) or more, not -1.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			values, err := url.ParseQuery(c.query)
			if err != nil {
				t.Fatal(err)
			}
			typed := form.ReadDrainForm(values)
			options, err := typed.Options()
			var problem string
			if err != nil {
				problem = err.Error()
			}
			if options.String() != c.options || problem != c.problem {
				t.Errorf("got the options %q and the problem %q", options, problem)
			}
			_, link, _ := strings.Cut(form.PlanPath("a", typed), "?")
			_, retry, _ := strings.Cut(form.PlanPath("a", form.DrainFormOf("", options)), "?")
			if link != c.link || retry != c.retry {
				t.Errorf("got the link %q and the retry %q", link, retry)
			}
		})
	}
}
