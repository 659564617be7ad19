package deploy

import (
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestTheGatewaysNetworkHasIPv6(t *testing.T) {
	var subnets []netip.Prefix
	for range 2 {
		project := deployedServer(t).project(t)
		front := project.Networks["front"]
		assert.Equal(t, "the gateway's network", strings.Join(slices.Collect(maps.Keys(project.Services["gateway"].Networks)), " "), "front")
		assert.Equal(t, "its name", front.Name, "dewee_front")
		if front.EnableIPv6 == nil || !*front.EnableIPv6 {
			t.Fatal("it has no IPv6")
		}
		subnet := netip.MustParsePrefix(front.Ipam.Config[0].Subnet)
		assert.Equal(t, "whether the runtime trusts a gateway in "+subnet.String(), subnet.Addr().Is6() && subnet.Addr().IsPrivate(), true)
		subnets = append(subnets, subnet)
	}
	assert.Equal(t, "whether two stacks collide", subnets[0].Overlaps(subnets[1]), false)
}

func TestAHostWithNoIPv6StillDeploys(t *testing.T) {
	server := newServer(t)
	server.env["NO_IPV6"] = "Cannot read IPv6 setup for bridge"
	output := server.deploy(t, "DOMAIN="+exampleDomain).Run(t)
	assert.Equal(t, "the exit code", output.ExitCode, 0)
	assert.Contains(t, output.Stderr, "IPv6 is off", server.env["NO_IPV6"])
	assert.DeepEqual(t, "IPv6 on the network", server.project(t).Networks["front"].EnableIPv6, new(false))
}

func TestAnEngineThatRelaysIPv6IsNamed(t *testing.T) {
	server := deployedServer(t)
	for engine, relays := range map[string]bool{"26.1.5+dfsg1 false": true, "26.1.5 true": false, "27.0.1 false": false} {
		server.env["ENGINE"] = engine
		output, calls := server.make(t, "deploy")
		assert.Contains(t, calls, replacing)
		assert.Equal(t, "advice on "+engine, strings.Contains(output.Stderr, `"ip6tables": true`), relays)
	}
}

func TestANetworkWithoutIPv6IsRemadeOnlyAfterTheChecks(t *testing.T) {
	server := deployedServer(t)
	server.env["FRONT_IPV6"] = "false"
	_, rest := server.make(t, "deploy")
	for _, call := range []string{
		"gateway check\non the network dewee_trial", "serve --check\non the network dewee_trial",
		"compose rm --stop --force gateway runtime", "network rm dewee_front", replacing,
	} {
		_, after, found := strings.Cut(rest, call)
		if !found {
			t.Fatalf("%q is not among the remaining calls:\n%s", call, rest)
		}
		rest = after
	}

	server.env["FRONT_IPV6"] = "true"
	_, calls := server.make(t, "deploy")
	assert.Contains(t, calls, replacing)
	assert.Lacks(t, calls, "compose rm", "network rm", "network create")
}

func TestTheNumberOfReplicasIsASetting(t *testing.T) {
	server := deployedServer(t)
	replicas := func() int {
		runtime := server.project(t).Services["runtime"]
		return runtime.GetScale()
	}
	assert.Equal(t, "the default", replicas(), 1)
	write(t, server.dotEnv, read(t, server.dotEnv)+"DEWEE_RUNTIME_REPLICAS=3\n")
	server.deploy(t).MustRun(t)
	assert.Equal(t, "the runtimes after a deploy", replicas(), 3)
}

// Compose recreates a container if its configuration, apart from the scale, or its image has changed.
func TestOnlyWhatChangedIsRecreated(t *testing.T) {
	server := deployedServer(t)
	generated, before := read(t, server.dotEnv), server.project(t)
	assert.Equal(t, "the services whose replacement would also replace the gateway", len(before.Services["gateway"].DependsOn), 0)
	changes := map[string]string{
		"GOCLAW_MCP_PUBLIC_ENABLED=1":   "runtime",
		"VERSION=v9.9.9":                "runtime",
		"DEWEE_RUNTIME_REPLICAS=2":      "",
		"DEWEE_GATEWAY_DOMAIN=a.test":   "gateway runtime", // both derive the public URL from it
		"DEWEE_GATEWAY_HTTPS_PORT=8443": "gateway runtime",
	}
	for name, value := range everySetting(t) {
		if isGatewaySetting(name) && name != "DEWEE_GATEWAY_DOMAIN" && name != "DEWEE_GATEWAY_HTTPS_PORT" {
			changes[name+"="+value] = "gateway"
		}
	}
	for line, want := range changes {
		write(t, server.dotEnv, generated+line+"\n")
		var recreated []string
		after := server.project(t)
		for _, name := range after.ServiceNames() {
			was, is := before.Services[name], after.Services[name]
			if was.Scale, is.Scale = nil, nil; !reflect.DeepEqual(was, is) {
				recreated = append(recreated, name)
			}
		}
		assert.Equal(t, "what "+line+" recreates", strings.Join(recreated, " "), want)
	}
}
