// Completes the citation, whose host a static site cannot know, and offers to copy it.
"use strict";

const permalink = document.getElementById("permalink");
if (permalink) {
  document.getElementById("address").textContent = permalink.href;
}

for (const button of navigator.clipboard ? document.querySelectorAll("[data-copies]") : []) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const status = document.getElementById("copied");
    navigator.clipboard.writeText(document.getElementById(button.dataset.copies).textContent).then(
      () => (status.textContent = "Copied."),
      () => (status.textContent = "The browser did not allow it."),
    );
  });
}
