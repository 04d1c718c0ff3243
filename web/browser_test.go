package web_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

// browser is a real Chromium with one tab. A script error or a policy violation in it fails the test.
type browser struct {
	t     testing.TB
	ctx   context.Context //nolint:containedctx // It is the tab.
	close func()
}

func findProgram(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		for _, candidate := range []string{name, "/usr/sbin/" + name} {
			if path, err := exec.LookPath(candidate); err == nil {
				return path
			}
		}
	}
	labtest.Missing(t, fmt.Errorf("none of %q is on PATH", names))
	return ""
}

// installFromNPM returns the folder whose node_modules has the package, and in it the file.
func installFromNPM(t testing.TB, nameAndVersion, file string) string {
	t.Helper()
	npm := findProgram(t, "npm")
	packages, err := lab.Cached(t.Context(), nameAndVersion, []string{"node_modules/" + file}, func(folder string) error {
		if output, err := exec.CommandContext(t.Context(), npm, "install", "--ignore-scripts", "--no-audit", "--prefix", folder, nameAndVersion).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	})
	if err != nil {
		labtest.Missing(t, err)
	}
	return packages
}

func openBrowser(t testing.TB, extra ...chromedp.ExecAllocatorOption) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findProgram(t, os.Getenv("NODEYARD_BROWSER"), "chromium", "chromium-browser", "google-chrome")),
		chromedp.WindowSize(1400, 1000), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	allocator, closeBrowser := chromedp.NewExecAllocator(context.Background(), append(options, extra...)...)
	ctx, closeTab := chromedp.NewContext(allocator)
	labtest.Must(t, chromedp.Do(ctx))
	messages := chromedp.Console(ctx)
	labtest.Background(t, func(context.Context) {
		for message, err := range messages {
			if err != nil {
				return
			}
			if strings.Contains(message.Text, "Uncaught") || strings.Contains(message.Text, "Content Security Policy") && !strings.Contains(message.Text, "frame-ancestors") {
				t.Errorf("the browser says: %s", message.Text)
			}
		}
	})
	b := &browser{t, ctx, func() {
		_ = chromedp.Cancel(ctx) // Closing it gently lets it finish with its profile folder.
		closeTab()
		closeBrowser()
	}}
	b.close = sync.OnceFunc(b.close)
	t.Cleanup(b.close)
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, labtest.Patience)
	defer cancel()
	labtest.Must(b.t, chromedp.Do(ctx, steps...))
}

func (b *browser) visit(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.readyState === 'complete' && document.querySelector(%q).checkVisibility()", selector))
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.click(selector)
	b.do(chromedp.KeyEvent(text))
}

// until waits for an expression to hold. An error counts as not yet, since a page may be loading.
func (b *browser) until(expression string) {
	b.t.Helper()
	var last error
	if !labtest.Soon(func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		last = err
		return holds
	}) {
		text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.href + '\\n' + document.body.innerText"))
		b.t.Fatalf("gave up waiting for %s (%v) on %s", expression, errors.Join(last, err), text)
	}
}

// evaluate waits for the expression's promise, if it is one.
func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	labtest.Must(b.t, err)
	return value
}

// resize sets the size of the page itself, without the window's frame.
func (b *browser) resize(width, height int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
}

func (b *browser) sees(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector(%q).innerText.includes(%q)", selector, text))
}

func (b *browser) signIn(address, token string) {
	b.t.Helper()
	b.visit(address)
	b.fill("[name=token]", token)
	b.click("form button")
	b.sees(".who", "Sign out")
}
