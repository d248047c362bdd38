import { fromDebian } from "../debian.ts";

// Named by path, so that an nginx on PATH, which might not load this module, is passed over.
export default {
  provides: ["sbin/nginx", "lib/nginx/modules/ngx_http_js_module.so"],
  ...fromDebian("nginx", ["nginx", "libnginx-mod-http-js"], "usr"),
};
