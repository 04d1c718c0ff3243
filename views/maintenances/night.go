package maintenances

import (
	"time"

	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/views/ui"
)

const (
	maxNights = 5
	// A night of more turns than maxNamedTurns is drawn in a fixed height, without names.
	maxNamedTurns = 25
	// leastPercent keeps a short turn visible in a long window.
	leastPercent = 0.5
)

// night is the turns within one opening of the window, or all of them if there is no window.
type night struct {
	From, To time.Time
	Turns    []nightTurn
}

type nightTurn struct {
	Node, Tone   string
	Starts, Ends time.Time
}

var verdictTones = map[plan.Verdict]string{plan.Waits: "warn", plan.Blocked: "bad"}

// nightsOf also counts the turns that come after the last night that is drawn.
func nightsOf(preview *maintenance.Preview) (nights []night, later int) {
	for _, step := range preview.Steps {
		name := step.Nodes[0].Name
		turn := nightTurn{name, verdictTones[step.Verdict], preview.Forecast.Starts[name], preview.Forecast.Finishes[name]}
		isNewNight := len(nights) == 0 || preview.HasWindow() && !turn.Starts.Before(nights[len(nights)-1].To)
		switch {
		case turn.Starts.IsZero():
			continue
		case isNewNight && len(nights) == maxNights:
			later++
			continue
		case isNewNight:
			nights = append(nights, night{From: turn.Starts, To: preview.WindowCloses(turn.Starts)})
		}
		last := &nights[len(nights)-1]
		last.Turns = append(last.Turns, turn)
		if turn.Ends.After(last.To) {
			last.To = turn.Ends
		}
	}
	return nights, later
}

func (n night) percentOf(length time.Duration) float64 {
	return 100 * length.Seconds() / n.To.Sub(n.From).Seconds()
}

func (n night) x(turn nightTurn) string {
	return ui.PercentLength(n.percentOf(turn.Starts.Sub(n.From)))
}

func (n night) width(turn nightTurn) string {
	return ui.PercentLength(max(n.percentOf(turn.Ends.Sub(turn.Starts)), leastPercent))
}

// y is for a night without names.
func (n night) y(position int) string {
	return ui.PercentLength(97 * float64(position) / float64(len(n.Turns)))
}
