package hosts

import (
	"testing"

	"github.com/a-h/templ"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/views/viewtest"
)

func TestWhatAHostsPageSaysOfItsDown(t *testing.T) {
	c := clustertest.New("deleted", "successor")
	host := &hosts.Host{Down: true, Transition: hosts.Transition{State: hosts.TransitionSucceeded, NodeUID: c.Node("deleted").UID}}
	notices := func(node string, d *drain.Summary) templ.Component {
		return hostNotices(HostPage{HostReport: query.HostReport{View: hosts.View{Host: host, Node: c.Node(node)}, Drain: d}})
	}
	viewtest.ExpectText(t, notices("", nil), "#move.good", "Going down: succeeded")
	viewtest.ExpectText(t, notices("", viewtest.FailedAJob), "#move.warn", viewtest.FailedAJob.Headline.String())
	viewtest.ExpectText(t, notices("deleted", nil), "#node-remains", "not gone yet")
	viewtest.ExpectText(t, notices("successor", nil), "#registered-again", "registered again")
}

// A person may have cordoned the node, which the status doesn't tell.
func TestAdviceSpeaksOnlyOfAutomaticCordons(t *testing.T) {
	for _, status := range []autocordon.CordonStatus{autocordon.AtLimit, autocordon.LastNode} {
		viewtest.ExpectText(t, AdviceNotices([]autocordon.Advice{{Node: "a", Status: status}}), "#advice", "It gets no automatic cordon")
	}
}

func TestTheAdviceToCordonEndsWithTheCordon(t *testing.T) {
	for _, status := range []autocordon.CordonStatus{autocordon.Advised, autocordon.Pending, autocordon.AtLimit} {
		viewtest.ExpectText(t, AdviceNotices([]autocordon.Advice{{Node: "a", Reason: "Its disk fails", Status: status, NodeCordoned: true}}), "#advice", "Its disk fails. It is cordoned.")
	}
}
