package reactor_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http/httptrace"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
	"github.com/ringloop/ringloop/tasks"
)

// These have both families, and need no name server.
const ipv6First, ipv4First = "[::]:7", ":7"

const simIPv6, simIPv4, simOtherIPv4 = "[::1]:7", "127.0.0.1:7", "127.0.0.2:7"

// health is what an address does with a connect.
type health int

const (
	refuses health = iota
	hangs
	accepts
)

// simRace is a dial on the simulator, and the servers that it may reach.
type simRace struct {
	*looptest.Sim
	servers   map[string]*sim.Server
	handler   *conntest.Recorder
	dialled   *tasks.Future[reactor.Handle]
	attempts  []string // Each with its time.
	onControl func(address string) error
}

func newSimRace(t *testing.T, addresses map[string]health) *simRace {
	r := &simRace{Sim: looptest.NewSim(t, reactor.Config{}), servers: map[string]*sim.Server{}, handler: conntest.Record(t, conntest.Script{})}
	for addr, h := range addresses {
		if h != refuses {
			r.servers[addr] = r.Kernel.Serve(selector.Address{IP: netip.MustParseAddrPort(addr)})
		}
		if h == hangs {
			r.servers[addr].Stall()
		}
	}
	return r
}

// start returns once the lookup is over, and keeps the clock still until then.
func (r *simRace) start(ctx context.Context, t *testing.T, addr string) {
	r.dialled = r.Dial(ctx, "tcp", addr, r.handler, reactor.ConnConfig{Control: func(_, address string, _ syscall.RawConn) error {
		r.attempts = append(r.attempts, fmt.Sprint(address, " at ", r.Elapsed()))
		if r.onControl != nil {
			return r.onControl(address)
		}
		return nil
	}})
	testkit.Eventually(t, "it connects", func() bool {
		r.Step()
		return len(r.attempts) > 0 || r.dialled.IsDone()
	})
}

// finish returns who answered, once it has seen that nothing else is left.
func (r *simRace) finish(t *testing.T) (winner string, err error) {
	r.Until(r.dialled.IsDone)
	sockets := 0
	if err = looptest.Err(r.dialled); err == nil {
		winner, sockets = r.handler.Next().Conn.RemoteAddr().String(), 1
	}
	require.Zero(t, r.handler.Waiting())
	testkit.Eventually(t, "the loser is closed", func() bool {
		r.Step()
		return r.Kernel.Descriptors() <= sockets
	})
	return winner, err
}

// C22
func TestDialRacesTheFamilies(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		addr       string
		ipv6, ipv4 health
		attempts   []string
		winner     string
		err        error
		took       time.Duration
	}{
		"the first answers":  {ipv6First, accepts, accepts, []string{"[::1]:7 at 0s"}, simIPv6, nil, 0},
		"IPv6 hangs":         {ipv6First, hangs, accepts, []string{"[::1]:7 at 0s", "127.0.0.1:7 at 300ms"}, simIPv4, nil, 300 * ms},
		"IPv4 hangs":         {ipv4First, accepts, hangs, []string{"127.0.0.1:7 at 0s", "[::1]:7 at 300ms"}, simIPv6, nil, 300 * ms},
		"the first refuses":  {ipv6First, refuses, accepts, []string{"[::1]:7 at 0s", "127.0.0.1:7 at 0s"}, simIPv4, nil, 0},
		"both refuse":        {ipv6First, refuses, refuses, []string{"[::1]:7 at 0s", "127.0.0.1:7 at 0s"}, "", syscall.ECONNREFUSED, 0},
		"both hang":          {ipv6First, hangs, hangs, []string{"[::1]:7 at 0s", "127.0.0.1:7 at 300ms"}, "", os.ErrDeadlineExceeded, 30 * time.Second},
		"the second refuses": {ipv6First, hangs, refuses, []string{"[::1]:7 at 0s", "127.0.0.1:7 at 300ms"}, "", os.ErrDeadlineExceeded, 30 * time.Second},
		"the second hangs":   {ipv6First, refuses, hangs, []string{"[::1]:7 at 0s", "127.0.0.1:7 at 0s"}, "", os.ErrDeadlineExceeded, 30 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSimRace(t, map[string]health{simIPv6: c.ipv6, simIPv4: c.ipv4})
			r.start(t.Context(), t, c.addr)
			winner, err := r.finish(t)
			require.ErrorIs(t, err, c.err)
			assert.Equal(t, c.winner, winner)
			assert.Equal(t, c.attempts, r.attempts)
			assert.Equal(t, c.took, r.Elapsed())
			r.Step()
			assert.Zero(t, r.Stats().Timers)
		})
	}
}

// C22
func TestFirstFamilyCanStillWinOrGiveTheError(t *testing.T) {
	for _, fallback := range []error{nil, errTestCause} {
		for want, settle := range map[error]func(*sim.Server){nil: (*sim.Server).Resume, syscall.ECONNREFUSED: (*sim.Server).Close} {
			r := newSimRace(t, map[string]health{simIPv6: hangs, simIPv4: hangs})
			r.start(t.Context(), t, ipv6First)
			r.onControl = func(string) error { return fallback }
			r.AfterFunc(time.Second, func() { settle(r.servers[simIPv6]) })
			if want != nil {
				r.AfterFunc(2*time.Second, r.servers[simIPv4].Close)
			}
			_, err := r.finish(t)
			require.ErrorIs(t, err, want)
			require.Len(t, r.attempts, 2)
			r.Terminate()
		}
	}
}

// C22
func TestEachFamilySharesAllTheTimeAmongItsAddresses(t *testing.T) {
	requireIPv6(t) // Or the resolver would sort it last.
	mockResolver(t, func() [][4]byte { return [][4]byte{{127, 0, 0, 1}, {127, 0, 0, 2}} }, netip.IPv6Loopback().As16())
	r := newSimRace(t, map[string]health{simIPv6: hangs, simIPv4: hangs, simOtherIPv4: hangs})
	r.start(t.Context(), t, "three.test.:7")
	r.AfterFunc(29*time.Second, r.servers[simIPv6].Resume)
	winner, err := r.finish(t)
	require.NoError(t, err)
	assert.Equal(t, simIPv6, winner)
	assert.Equal(t, []string{"[::1]:7 at 0s", "127.0.0.1:7 at 300ms", "127.0.0.2:7 at 15.15s"}, r.attempts)
}

// C22
func TestStallOfTheLoopStartsNoNeedlessRace(t *testing.T) {
	r := newSimRace(t, map[string]health{simIPv6: hangs, simIPv4: accepts})
	r.start(t.Context(), t, ipv6First)
	answerBehindTheLoopsBack(r.Sim, r.servers[simIPv6], time.Millisecond, time.Second)
	winner, _ := r.finish(t)
	assert.Equal(t, simIPv6, winner)
	assert.Len(t, r.attempts, 1)
}

// C22
func TestDialTimeoutSparesAFallbackThatHasConnected(t *testing.T) {
	r := newSimRace(t, map[string]health{simIPv6: hangs, simIPv4: hangs})
	r.start(t.Context(), t, ipv6First)
	answerBehindTheLoopsBack(r.Sim, r.servers[simIPv4], 29990*time.Millisecond, 20*time.Millisecond)
	winner, _ := r.finish(t)
	assert.Equal(t, simIPv4, winner)
}

// C22
func TestControlMayCancelTheRace(t *testing.T) {
	r := newSimRace(t, map[string]health{simIPv6: hangs, simIPv4: hangs})
	r.start(t.Context(), t, ipv6First)
	r.onControl = func(string) error { r.dialled.Cancel(); return nil }
	_, err := r.finish(t)
	require.ErrorIs(t, err, tasks.ErrCancelled)
}

// C22
func TestRaceHasAtMostOneWinnerWhateverHappens(t *testing.T) {
	moments := []time.Duration{0, 299, 300, 301, 1000, 30_000}
	outcomes := map[string]int{}
	for seed := range uint64(400) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			r := newSimRace(t, map[string]health{simIPv6: hangs, simIPv4: hangs})
			r.start(t.Context(), t, ipv6First)
			r.Kernel.SetFaults(sim.Faults{
				Eager: random.Float64(), Late: random.Float64() / 2, Reorder: random.Float64(),
				CancelLoses: random.Float64() * .9, NoDescriptors: random.Float64() / 4, Signal: random.Float64() / 4,
			})
			events := []func(){
				r.servers[simIPv6].Resume, r.servers[simIPv4].Resume,
				func() { r.servers[simIPv6].Resume(); r.servers[simIPv4].Resume() },
				r.servers[simIPv6].Close, r.servers[simIPv4].Close,
				func() { r.Group().Rebuild(reactor.Epoll) },
				func() { r.dialled.Cancel() },
				func() { r.Shutdown(0, time.Minute) },
			}
			for range 3 {
				r.AfterFunc(moments[random.IntN(len(moments))]*time.Millisecond, events[random.IntN(len(events))])
			}
			winner, err := r.finish(t)
			outcomes[fmt.Sprint(winner, err)]++
		})
	}
	assert.GreaterOrEqual(t, len(outcomes), 6, "either winner, and each way to fail: %v", outcomes)
}

// dualPort returns a name and port with these two loopback addresses behind it.
func dualPort(t *testing.T, ipv6, ipv4 health) string {
	requireIPv6(t)
	mockResolver(t, func() [][4]byte { return [][4]byte{{127, 0, 0, 1}} }, netip.IPv6Loopback().As16())
	for {
		first, answerIPv4 := boundPort(t, ipv4 == hangs)
		_, answerIPv6, err := bindPort(t, netip.AddrPortFrom(netip.IPv6Loopback(), first.AddrPort().Port()), ipv6 == hangs)
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		}
		require.NoError(t, err)
		if ipv6 == accepts {
			answerIPv6()
		}
		if ipv4 == accepts {
			answerIPv4()
		}
		return fmt.Sprint("dual.test.:", first.Port)
	}
}

// raceReport is all that a caller can see of a dial.
type raceReport struct {
	outcome         string
	controls, trace []string
}

// C22
func TestRaceLooksAsItDoesUnderNetDialer(t *testing.T) {
	type control = func(network, address string, c syscall.RawConn) error
	type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)
	kind := func(err error) string {
		if errors.Is(err, context.Canceled) { // Package net has its own words for it.
			return "cancelled"
		}
		text := fmt.Sprint(err)
		return text[strings.LastIndex(text, ":")+1:]
	}
	for name, c := range map[string]struct {
		ipv6, ipv4 health
		refusal    error // Of Control, for IPv4.
		giveUp     bool  // Once IPv4 has failed.
	}{
		"the first answers": {ipv6: accepts, ipv4: accepts},
		"the first refuses": {ipv6: refuses, ipv4: accepts},
		"the first hangs":   {ipv6: hangs, ipv4: accepts},
		"both fail":         {ipv6: refuses, ipv4: accepts, refusal: errTestCause},
		"it is given up":    {ipv6: hangs, ipv4: refuses, giveUp: true},
	} {
		t.Run(name, func(t *testing.T) {
			addr := dualPort(t, c.ipv6, c.ipv4)
			watch := func(t *testing.T, dialer func(control) dialFunc) raceReport {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var controls, trace looptest.Log[string]
				ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
					ConnectStart: func(network, addr string) { trace.Add(fmt.Sprintln("start", network, addr)) },
					ConnectDone: func(network, addr string, err error) {
						trace.Add(fmt.Sprintln("done", network, addr, kind(err)))
						if c.giveUp {
							cancel()
						}
					},
				})
				conn, err := dialer(func(network, address string, _ syscall.RawConn) error {
					controls.Add(network + " " + address)
					return map[string]error{"tcp4": c.refusal}[network]
				})(ctx, "tcp", addr)
				report := raceReport{outcome: kind(err), trace: trace.Await(t, 2*controls.Len()), controls: controls.Take()}
				if err == nil {
					report.outcome = conn.RemoteAddr().String()
					require.NoError(t, conn.Close())
				}
				return report
			}
			want := watch(t, func(hook control) dialFunc { return (&net.Dialer{Control: hook}).DialContext })
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				assert.Equal(t, want, watch(t, func(hook control) dialFunc {
					return (&netconn.Dialer{Group: r.Group, ConnConfig: reactor.ConnConfig{Control: hook}}).DialContext
				}))
			})
		})
	}
}

// C22
func TestRaceSurvivesARebuildAndCanBeGivenUp(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		addr := dualPort(t, hangs, hangs)
		before := len(testkit.Descriptors(t))
		var attempts looptest.Log[string]
		dial := func(ctx context.Context) *tasks.Future[reactor.Handle] {
			return r.Next().Dial(ctx, "tcp", addr, uncalled(t), reactor.ConnConfig{
				Control: func(network, _ string, _ syscall.RawConn) error { attempts.Add(network); return nil },
			})
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		byContext, byCancel, byShutdown := dial(ctx), dial(t.Context()), dial(t.Context())
		attempts.Await(t, 6)
		backend, _ := r.Backend()
		looptest.Value(t, r.Rebuild(backend))
		require.Len(t, testkit.Descriptors(t), before+6)

		cancel()
		require.ErrorIs(t, looptest.Outcome(t, byContext), context.Canceled)
		require.Len(t, testkit.Descriptors(t), before+4, "both sockets are closed first")
		require.True(t, byCancel.Cancel())
		testkit.Eventually(t, "its sockets are closed", func() bool { return len(testkit.Descriptors(t)) == before+2 })
		require.NoError(t, r.Close())
		require.ErrorIs(t, looptest.Outcome(t, byShutdown), tasks.ErrShutdown)
	})
}
