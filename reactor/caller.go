package reactor

import (
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/hook"
)

func init() { hook.OnIOLoop = executor.OnIOLoop }
