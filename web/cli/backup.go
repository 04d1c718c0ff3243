package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/nodeyard/nodeyard/services/store"
)

type backup struct {
	Store store.Config `embed:""`
	File  string       `arg:"" help:"The file to create."`
}

func (b *backup) Run(ctx context.Context) error {
	file, err := os.OpenFile(b.File, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a backup overwrites no file; choose another name", b.File)
	}
	if err != nil {
		return err
	}
	err = store.BackupAll(ctx, b.Store, file)
	if err == nil {
		err = file.Sync()
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		_ = os.Remove(b.File)
	}
	return explainInterruption(ctx, err, "the backup was interrupted, and no file was written")
}

func explainInterruption(ctx context.Context, err error, message string) error {
	if err != nil && ctx.Err() != nil {
		return interruptedError(message)
	}
	return err
}

type restore struct {
	Store store.Config `embed:""`
	File  *os.File     `arg:"" help:"The backup, or - for standard input."`
}

func (r *restore) Run(ctx context.Context) error {
	count, err := store.Restore(ctx, r.Store, r.File)
	if err == nil {
		fmt.Printf("Restored %d records.\n", count)
	}
	return explainInterruption(ctx, err, "the restore was interrupted; run it again")
}
