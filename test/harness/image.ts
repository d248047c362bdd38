import { basename, join } from "node:path";
import { EPP, ROOT } from "./binary.ts";
import { succeed } from "./process.ts";

/** Of the base image's libraries, those in libc6, libgcc-s1 and libstdc++6. */
const BASE_LIBRARIES = /^(ld-linux.*|libc|libm|libdl|librt|libpthread|libgcc_s|libstdc\+\+)\.so\.\d+$/;

/** The last stage of deploy/Dockerfile as `startContainer` takes it, with nothing else of its base. */
export async function bareImage() {
  const dockerfile = await Bun.file(join(ROOT, "deploy/Dockerfile")).text();
  const [, path] = /^COPY --from=build \S+ (\S+)$/m.exec(dockerfile);
  const [, user, group] = /^USER (\d+):(\d+)$/m.exec(dockerfile);
  const entrypoint = JSON.parse(/^ENTRYPOINT (.*)$/m.exec(dockerfile)[1]);

  const addon = Bun.resolveSync(`tokenizers/tokenizers.linux-${process.arch}-gnu.node`, ROOT);
  const linked = (await succeed(["ldd", EPP[0], addon])).match(/\/\S+(?= \()/g);
  const libraries = [...new Set(linked)].filter((library) => BASE_LIBRARIES.test(basename(library)));
  return { image: { files: { [path]: EPP[0] }, libraries }, entrypoint, user, group };
}
