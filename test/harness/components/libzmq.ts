import { fromPip } from "../installers.ts";

// Python packages, not programs: pyzmq's wheel carries libzmq.
export default { ...fromPip("pyzmq-27", ["pyzmq==27.*", "msgpack==1.*"]), provides: ["zmq", "msgpack"] };
