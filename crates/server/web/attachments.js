// The images that are attached to the next prompt. They are picked, pasted or dropped.

import { button, fill, h, showError } from "./dom.js";

const TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** @param {File} file @returns {Promise<string>} */
const dataUrl = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

export class Attachments {
  /** The images, as `data:` URLs. @type {string[]} */
  urls = [];
  #previews = h("div", "images");
  #picker = h("input", { type: "file", accept: TYPES.join(","), multiple: true, hidden: true });
  element = h("div", {}, this.#previews, this.#picker);

  /** @param {HTMLElement} target takes what is pasted or dropped */
  constructor(target) {
    this.#picker.onchange = () => {
      this.#add(this.#picker.files);
      this.#picker.value = "";
    };
    target.onpaste = (event) => this.#add(event.clipboardData?.files, event);
    target.ondrop = (event) => this.#add(event.dataTransfer?.files, event);
  }

  pick = () => this.#picker.click();

  /** @param {string[]} urls */
  set(urls) {
    this.urls = urls;
    const previews = urls.map((src, at) =>
      h(
        "div",
        {},
        h("img", { src, alt: `Attached image ${at + 1}` }),
        button("Remove", () => this.set(this.urls.toSpliced(at, 1)), "quiet"),
      ),
    );
    fill(this.#previews, previews);
  }

  /** @param {FileList | null | undefined} files @param {Event} [event] */
  #add(files, event) {
    const all = [...(files ?? [])];
    if (!all.length) return;
    event?.preventDefault();
    const other = all.find((file) => !TYPES.includes(file.type));
    if (other) return showError(`${other.name} is not a PNG, JPEG, GIF or WebP image.`);
    Promise.all(all.map(dataUrl)).then((urls) => this.set([...this.urls, ...urls]), showError);
  }
}
