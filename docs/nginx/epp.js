// Asks the shim where a request should go, and sends it there.

/** Each becomes a variable such as $epp_x_prefiller_host_port, which is empty unless the picker set it. */
const FROM_PICKER = ["x-gateway-destination-endpoint", "x-prefiller-host-port", "x-data-parallel-rank"];

async function route(r) {
  const headers = Object.assign({}, r.headersIn);
  // The client's own must not choose the picker, and fetch frames the body itself.
  Object.keys(headers)
    .filter((name) => /^(x-epp-.*|host|content-length|transfer-encoding|connection|expect)$/i.test(name))
    .forEach((name) => {
      delete headers[name];
    });
  headers["X-EPP-Host"] = r.variables.epp_host;
  headers["X-EPP-Port"] = r.variables.epp_port;

  const request = { method: r.method, headers: headers };
  if (r.requestBuffer) request.body = r.requestBuffer;
  let answer;
  try {
    answer = await ngx.fetch(r.variables.epp_shim + r.variables.request_uri, request);
  } catch (error) {
    r.error(`cannot reach the shim: ${error}`);
    r.return(502);
    return;
  }

  if (answer.status !== 200) {
    const refusal = await answer.text();
    r.headersOut["Content-Type"] = "application/json";
    r.return(answer.status, refusal);
    return;
  }
  FROM_PICKER.forEach((name) => {
    r.variables[`epp_${name.replace(/-/g, "_")}`] = answer.headers.get(name) || "";
  });
  r.internalRedirect("@pod");
}

export default { route };
