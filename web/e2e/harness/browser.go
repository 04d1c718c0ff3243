package harness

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

// Browser is a real Chromium with one tab. A script error or a policy violation in it fails the test.
type Browser struct {
	t     testing.TB
	Ctx   context.Context //nolint:containedctx // It is the tab.
	Close func()
}

func FindProgram(t testing.TB, names ...string) string {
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

// InstallFromNPM returns the folder whose node_modules has the package, and in it the file.
func InstallFromNPM(t testing.TB, nameAndVersion, file string) string {
	t.Helper()
	npm := FindProgram(t, "npm")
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

func OpenBrowser(t testing.TB, extra ...chromedp.ExecAllocatorOption) *Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(FindProgram(t, os.Getenv("NODEYARD_BROWSER"), "chromium", "chromium-browser", "google-chrome")),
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
	b := &Browser{t, ctx, func() {
		_ = chromedp.Cancel(ctx) // Closing it gently lets it finish with its profile folder.
		closeTab()
		closeBrowser()
	}}
	b.Close = sync.OnceFunc(b.Close)
	t.Cleanup(b.Close)
	return b
}

func (b *Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.Ctx, labtest.Patience)
	defer cancel()
	labtest.Must(b.t, chromedp.Do(ctx, steps...))
}

func (b *Browser) Visit(address string) {
	b.t.Helper()
	b.Do(chromedp.Navigate(address))
}

func (b *Browser) Click(selector string) {
	b.t.Helper()
	b.Until(fmt.Sprintf("document.readyState === 'complete' && document.querySelector(%q).checkVisibility()", selector))
	b.Do(chromedp.Click(chromedp.CSS(selector)))
}

func (b *Browser) Fill(selector, text string) {
	b.t.Helper()
	b.Click(selector)
	b.Do(chromedp.KeyEvent(text))
}

// Until waits for an expression to hold. An error counts as not yet, since a page may be loading.
func (b *Browser) Until(expression string) {
	b.t.Helper()
	var last error
	if !labtest.Soon(func() bool {
		holds, err := chromedp.Run(b.Ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		last = err
		return holds
	}) {
		text, err := chromedp.Run(b.Ctx, chromedp.Evaluate[string]("location.href + '\\n' + document.body.innerText"))
		b.t.Fatalf("gave up waiting for %s (%v) on %s", expression, errors.Join(last, err), text)
	}
}

// Evaluate waits for the expression's promise, if it is one.
func Evaluate[T any](b *Browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.Ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	labtest.Must(b.t, err)
	return value
}

// Resize sets the size of the page itself, without the window's frame.
func (b *Browser) Resize(width, height int64) {
	b.t.Helper()
	b.Do(chromedp.EmulateViewport(width, height))
}

func (b *Browser) Sees(selector, text string) {
	b.t.Helper()
	b.Until(fmt.Sprintf("document.querySelector(%q).innerText.includes(%q)", selector, text))
}

func (b *Browser) SignIn(address, token string) {
	b.t.Helper()
	b.Visit(address)
	b.Fill("[name=token]", token)
	b.Click("form button")
	b.Sees(".who", "Sign out")
}
