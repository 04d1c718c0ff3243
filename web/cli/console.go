package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const (
	// A wait is mentioned once the command has taken so long. In a pipe it is then repeated at most so often.
	quietFor       = 700 * time.Millisecond
	remindEvery    = 5 * time.Second
	clearToEnd     = "\x1b[J"
	cursorUpFormat = "\x1b[%dA"
)

// console is a command's input and output. In a terminal, it keeps a status below all that it has printed.
type console struct {
	in          *bufio.Reader
	out, errOut io.Writer
	isJSON      bool
	// isTerminal is set if a person watches, and can answer.
	isTerminal bool
	width      func() int

	statusLines  int
	nextReminder time.Time
}

func newConsole(isJSON bool) *console {
	stdin, stdout := int(os.Stdin.Fd()), int(os.Stdout.Fd())
	return &console{
		in: bufio.NewReader(os.Stdin), out: os.Stdout, errOut: os.Stderr, isJSON: isJSON, nextReminder: time.Now().Add(quietFor),
		isTerminal: !isJSON && term.IsTerminal(stdin) && term.IsTerminal(stdout),
		width: func() int {
			if width, _, _ := term.GetSize(stdout); width > 0 {
				return width
			}
			return 80
		},
	}
}

// printable keeps what a pod or a webhook has written from steering the terminal, or from passing for a line of its own.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// say prints one line, unless the output is JSON.
func (c *console) say(format string, args ...any) {
	if !c.isJSON {
		c.clearStatus()
		_, _ = fmt.Fprintln(c.out, printable(fmt.Sprintf(format, args...)))
	}
}

// warn prints one line beside the output, whatever its format.
func (c *console) warn(format string, args ...any) {
	c.clearStatus()
	_, _ = fmt.Fprintln(c.errOut, printable(fmt.Sprintf(format, args...)))
}

// printJSON prints an answer, if the output is JSON.
func printJSON[T any](c *console, answer T) {
	if c.isJSON {
		encoder := json.NewEncoder(c.out)
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(answer)
	}
}

// setStatus replaces the status. It cuts each line, since one that wraps could not be erased.
func (c *console) setStatus(lines ...string) {
	var frame strings.Builder
	if c.statusLines > 0 {
		fmt.Fprintf(&frame, cursorUpFormat+clearToEnd, c.statusLines)
	}
	for _, line := range lines {
		frame.WriteString(phrase.Clip(printable(line), c.width()-2) + "\n")
	}
	_, _ = io.WriteString(c.out, frame.String())
	c.statusLines = len(lines)
}

func (c *console) clearStatus() { c.setStatus() }

func (c *console) waiting(why string) {
	switch {
	case time.Now().Before(c.nextReminder):
	case c.isTerminal:
		c.setStatus(why)
	default:
		c.warn("%s", why)
		c.nextReminder = time.Now().Add(remindEvery)
	}
}

// ask takes anything but a yes for a no, also Ctrl-C and the end of the input.
func (c *console) ask(ctx context.Context, question string) bool {
	c.clearStatus()
	_, _ = fmt.Fprint(c.out, "\n", printable(question), " [y/N] ")
	typed := make(chan string, 1)
	go func() {
		line, _ := c.in.ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		c.say("")
		return false
	}
}
