package cluster

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// MaxSelectorLength bounds selectors and searches, in characters.
const MaxSelectorLength = 1024

// ParseSelector reads a label selector that a user typed. An empty one selects everything.
func ParseSelector(what, text string) (labels.Selector, error) {
	if err := fault.CheckLength(what, text, MaxSelectorLength); err != nil {
		return nil, err
	}
	selector, err := labels.Parse(commasBetweenPairs(text))
	if err != nil {
		return nil, fault.New(fault.Invalid, "bad-selector",
			"The %s %q is not valid: %s. Write it as for kubectl, such as app=web,tier in (a,b).", what, text, phrase.Clip(err.Error(), 300))
	}
	return selector, nil
}

// commasBetweenPairs reads rack=r1 tier=gold as people mean it. It leaves any other text as it is.
func commasBetweenPairs(text string) string {
	words := strings.Fields(text)
	if lo.EveryBy(words, wholePair.MatchString) {
		return strings.Join(words, ",")
	}
	return text
}

var wholePair = regexp.MustCompile(`^[\w./-]+[=!]?=[\w.-]+$`)

// LooksLikeSelector reports whether a search has a selector's punctuation, which no name has.
func LooksLikeSelector(text string) bool { return strings.ContainsAny(text, "=!(/") }

// PodMatcher returns the test of a selector within some namespaces, for one goroutine. It caches its answers in an array, since
// hashing for a map would be most of the cost of a scan of all pods. A nil PodMeta never matches.
func PodMatcher(selector labels.Selector, namespaces func(string) bool) func(*PodMeta) bool {
	const cacheSize = 4096
	var cached [cacheSize]*PodMeta
	var matches [cacheSize]bool
	return func(pod *PodMeta) bool {
		if pod == nil {
			return false
		}
		i := pod.serial % cacheSize
		if cached[i] != pod {
			cached[i] = pod
			matches[i] = namespaces(pod.Namespace) && selector.Matches(pod.Labels)
		}
		return matches[i]
	}
}
