package disruption_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

// membersNamed makes a member of etcd of a name that starts with e, and of the control plane of any other.
func membersNamed(names string) (members disruption.Members) {
	for name := range strings.FieldsSeq(names) {
		etcd := strings.HasPrefix(name, "e")
		members = append(members, disruption.Member{Name: name, Roles: cluster.ControlPlaneRoles{ControlPlane: !etcd, Etcd: etcd}})
	}
	return members
}

func TestWhichMembersAreRemembered(t *testing.T) {
	for name, c := range map[string]struct {
		// seen are the members that are present at each look.
		seen  []string
		every time.Duration
		want  string
	}{
		"a deleted one":                   {seen: []string{"a b c", "a b"}, want: "a b c"},
		"for good":                        {seen: []string{"a b c", "a b", "a b"}, every: 10_000 * time.Hour, want: "a b c"},
		"it is back":                      {seen: []string{"a b c", "a b", "a b c"}, want: "a b c"},
		"it is replaced":                  {seen: []string{"a b c", "a c", "a c d"}, want: "a d c"},
		"between two looks":               {seen: []string{"a b c", "a c d"}, want: "a d c"},
		"one of two is replaced":          {seen: []string{"a b c", "a", "a d"}, want: "a d c"},
		"not by a node with another role": {seen: []string{"a e1 e2 e3", "a e1 e2", "a b e1 e2"}, want: "a e1 e2 e3 b"},
		"its successor came first":        {seen: []string{"a b c", "a b c d", "b c d"}, want: "b c d"},
		"for each in turn":                {seen: []string{"a b c", "a b c d", "b c d", "b c d f", "c d f"}, want: "c d f"},
		"which replaces only one":         {seen: []string{"a b c", "a b c d", "b c d", "c d"}, want: "b c d"},
		"not days before":                 {seen: []string{"a b c", "a b c d", "b c d"}, every: 48 * time.Hour, want: "a b c d"},
		"the group has grown to three":    {seen: []string{"a", "a b", "a b c", "b c"}, want: "a b c"},
		"the group has grown to five":     {seen: []string{"a b c", "a b c d", "a b c d f", "b c d f"}, want: "a b c d f"},
		"it had four from the start":      {seen: []string{"a b c d", "b c d"}, want: "a b c d"},
	} {
		var members disruption.Members
		at := now
		for _, present := range c.seen {
			at = at.Add(c.every)
			members = members.Updated(membersNamed(present), at)
		}
		var got []string
		for _, member := range members {
			got = append(got, member.Name)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}
