package nodes

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

const (
	eventBacklog   = 1000
	eventTimeout   = 10 * time.Second
	maxEventLength = 1000
)

// AuditEvents posts entries as Kubernetes Events, off the path of the change itself.
// client-go's recorder would merge and drop similar ones, which a record must not.
type AuditEvents struct {
	conn    *cluster.Connection
	model   *cluster.Model
	backlog chan *corev1.Event
}

// NewAuditEvents returns the poster. Run sends what Post has queued.
func NewAuditEvents(conn *cluster.Connection, model *cluster.Model) *AuditEvents {
	return &AuditEvents{conn: conn, model: model, backlog: make(chan *corev1.Event, eventBacklog)}
}

// Post queues an Event for an entry whose target is a node. It never waits.
func (e *AuditEvents) Post(entry audit.Entry) {
	node := e.model.Node(entry.Target)
	if node == nil {
		return
	}
	message := fmt.Sprintf("%s by %s %s.", entry.Action, entry.Actor, entry.Outcome)
	if entry.Reason != "" {
		message += fmt.Sprintf(" Reason: %q.", entry.Reason)
	}
	if entry.Detail != "" {
		message += " " + entry.Detail
	}
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: "nodeyard." + entry.ID},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID},
		Reason:         cluster.AuditEventReason, Message: phrase.Clip(message, maxEventLength), Type: corev1.EventTypeWarning,
		Source:         corev1.EventSource{Component: "nodeyard"},
		FirstTimestamp: metav1.NewTime(entry.Time), LastTimestamp: metav1.Now(), Count: 1,
	}
	if entry.Outcome == audit.Succeeded || entry.Outcome == audit.Accepted {
		event.Type = corev1.EventTypeNormal
	}
	select {
	case e.backlog <- event:
	default:
		slog.Warn("too many Kubernetes Events are waiting; one was dropped", "id", entry.ID)
	}
}

// Run sends the queued Events until ctx ends.
func (e *AuditEvents) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-e.backlog:
			limited, cancel := context.WithTimeout(ctx, eventTimeout)
			_, err := e.conn.Client.CoreV1().Events(metav1.NamespaceDefault).Create(limited, event, metav1.CreateOptions{})
			cancel()
			if err != nil && ctx.Err() == nil {
				slog.Warn("a Kubernetes Event was not posted", "cause", e.conn.Explain(err, "create", "events"))
			}
		}
	}
}
