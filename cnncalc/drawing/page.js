const dialog = document.querySelector("dialog");
const panel = document.getElementById("working");
const workings = document.getElementById("workings").children;

function showWorking(control) {
  document.getElementById("subject").textContent = control.dataset.name;
  panel.replaceChildren(...control.dataset.layers.split(" ").map((index) => workings[index].cloneNode(true)));
  dialog.showModal();
  panel.scrollTop = 0;
}

document.addEventListener("click", (event) => {
  const control = event.target.closest("[data-layers]");
  if (control) showWorking(control);
  else if (event.target === dialog) dialog.close(); // the backdrop
});

// A button turns these keys into a click by itself; a part of the picture does not.
document.addEventListener("keydown", (event) => {
  if (event.target.matches("g[data-layers]") && (event.key === "Enter" || event.key === " ")) {
    event.preventDefault();
    showWorking(event.target);
  }
});
